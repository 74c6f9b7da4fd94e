"""kernvet from Python."""
