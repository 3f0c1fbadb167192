schema_version: "1.0"
extension:
  id: bench
  name: Bench
  version: "0.1.0"
  description: One handler that prints a line
requires:
  speckit_version: ">=0.1.0"
provides:
  commands:
    - name: speckit.bench.echo
      file: commands/echo.md
events:
  session_start:
    command: speckit.bench.echo
