"""The functions behind `import pdforecast`. Each takes a path, a DataFrame or a cohort."""
