"""Facts about Compute Engine machines. Everything here works offline."""
