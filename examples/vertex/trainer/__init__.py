"""A training package, as Vertex AI installs one."""
