"""The Huber simulation of the paper's section 6.1: its data, its methods and their errors."""
