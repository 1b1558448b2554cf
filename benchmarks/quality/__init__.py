"""How good selections are, judged by learners that are not ours."""
