"""Tade, which runs other agents on named tasks and keeps a journal of what they used."""
