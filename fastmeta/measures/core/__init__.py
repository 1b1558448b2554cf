"""The 21 measures of Parmezan, Lee and Wu (2016)."""
