"""When patients will reach a milestone, such as a first motor complication."""
