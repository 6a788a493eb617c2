"""Reports, made from saved results alone."""
