"""What AutoSelector is made of: a sample, a ranking by elimination, a curve, and a choice."""
