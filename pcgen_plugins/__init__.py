"""The built-in models, one to a file. They use only pcgen's public API, as any other plugin does."""
