"""How a halo is seen: relations, noise and selection, and the lists of clusters that result."""
