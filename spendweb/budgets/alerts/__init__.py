"""The checks that raise alerts, the outbox that stores them, and their delivery."""
