"""Kilo CLI, a fork of OpenCode with the same stores."""
