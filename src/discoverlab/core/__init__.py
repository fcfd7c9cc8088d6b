"""The contracts between benchmarks, agents and the runtime. Imports nothing else of ours."""
