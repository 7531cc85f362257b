"""From raw data sets to stores, and from stores to batches."""
