"""The off-path paper's two case studies, as workloads."""
