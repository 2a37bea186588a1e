"""`gam` and `bam`."""
