"""Talking to a model. This package alone knows pydantic-ai."""
