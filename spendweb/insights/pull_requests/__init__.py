"""Pull requests: the events that report them, the usage that belongs to each, and what they cost."""
