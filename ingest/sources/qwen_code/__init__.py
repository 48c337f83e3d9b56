"""Qwen Code, a fork of Gemini CLI with chat files of its own."""
