"""The purifiers' names, for settings to check without importing torch."""

TRAINED_PURIFIERS = ("sac", "patchzero", "napguard")
"""Those with a locator, which ``train_locator`` makes."""
PURIFIERS = ("lgs", "jedi", "pad", *TRAINED_PURIFIERS)
