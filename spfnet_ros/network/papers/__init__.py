"""The papers' own models, which work at full resolution: SPFNet, its distilled form, and DORNet."""
