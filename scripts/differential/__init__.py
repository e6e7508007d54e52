"""The differential tester: seeded scripts, run in hermitsh and in the real tools."""
