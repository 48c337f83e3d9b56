"""The manual: the Markdown files of docs/, served without the internet."""
