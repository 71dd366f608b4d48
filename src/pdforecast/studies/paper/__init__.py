"""The study of Roy et al. (2024, arXiv:2412.20744), repeated on any cohort."""
