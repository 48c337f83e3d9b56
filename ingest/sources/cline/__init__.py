"""Cline CLI: its sessions' message files."""
