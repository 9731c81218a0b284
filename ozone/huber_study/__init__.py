"""The paper's Huber study: its design, its execution, and the comparison with Tables 1 and 2."""
