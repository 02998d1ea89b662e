"""Our c(M, z) in other codes. Importing `ccl` or `halomod` imports that host."""
