"""Moved to base.py."""

from ingest.sources.base import Agent as Transcripts
from ingest.sources.base import Source, field_paths

__all__ = ["Source", "Transcripts", "field_paths"]
