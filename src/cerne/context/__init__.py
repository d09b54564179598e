"""Deciding what one call sends: gather, vet, fit, arrange, and say why."""
