"""Limits the calls of a month, and spreads them over it. It knows bases, but no tables and no feeds."""
