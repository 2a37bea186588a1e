"""The contract between models and tools: `Model`, its capabilities, and its call."""
