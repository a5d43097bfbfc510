"""Files, groups, datasets, attributes, links and scales."""
