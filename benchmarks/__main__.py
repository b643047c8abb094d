"""Every benchmark of the running product, one after another."""

from benchmarks import acknowledging, frameworks, growth, lookups

for benchmark in (frameworks, lookups, acknowledging, growth):
    print(f"\n{benchmark.__doc__}\n", flush=True)
    benchmark.main()
