"""Which GPU a process should draw on, and which one each renderer would take. All pure."""
