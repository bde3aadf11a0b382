"""Values: numbers with their units and signs, ranges, scores, dates, times and phone numbers.

Each is one span. This folder says where a value starts and ends, how the target language writes
it, and which renderings in a translation still mean the same.
"""
