"""Statistics on finished runs. Nothing here draws or prints."""
