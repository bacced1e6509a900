"""Compact ferns: boosted, regrown and refitted through the quantizer, to fit a budget."""
