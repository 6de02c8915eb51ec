-- SPDX-License-Identifier: GPL-2.0 OR MIT
-- Has wrk end with its figures as one line of JSON, if every request was answered.
function done(summary, latency)
  for kind, count in pairs(summary.errors) do
    if count > 0 then
      io.stderr:write(string.format("wrk: %d errors of the kind %s\n", count, kind))
      os.exit(1)
    end
  end
  print(string.format('{"p99_ns":%d,"requests_per_s":%d}', latency:percentile(99) * 1000,
                      summary.requests * 1e6 / summary.duration))
end
