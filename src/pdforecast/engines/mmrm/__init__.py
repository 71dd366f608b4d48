"""The mixed model for repeated measures: a linear mean and a linear covariance over visits, fitted by REML.

Patients with the same gaps share every matrix, so a fit costs the same at any size once their products are summed.
The first axis of all data is the trial, so that one call fits a real trial or a thousand simulated ones.
"""
