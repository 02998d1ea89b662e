"""The likelihood of a sample of clusters: its counts, its mocks and its checks."""
