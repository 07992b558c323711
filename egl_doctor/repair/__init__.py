"""Plans a repair, proves it, and keeps its files."""
