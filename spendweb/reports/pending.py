from ingest.uploads.pending import pending_jobs

__all__ = ["pending_jobs"]
