"""Diagnose and repair headless EGL, and put every rank's frames on its own GPU."""

__version__ = "0.1.0"
