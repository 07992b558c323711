"""A snapshot as a file that is safe to post, and safe to open."""
