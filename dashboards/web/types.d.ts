// The shapes that src/web/api.rs sends.

type Child = Node | string | null | undefined | false | Child[];

interface Totals {
  requests: number;
  input_tokens: number;
  cache_read_tokens: number;
  cache_write_tokens: number;
  output_tokens: number;
  cost_usd: number | null;
  api_equivalent_usd: number;
  unpriced_requests: number;
  estimated_requests: number;
  prompts: number;
  without_bursar_usd: number | null;
  net_saved_usd: number;
  saved_by_lever_usd: Record<string, number>;
  would_save_usd: number;
  would_save_by_lever_usd: Record<string, number>;
}
interface Row extends Totals {
  key: string;
}
interface SessionRow extends Row {
  project: string;
  agent: string;
  model: string | null;
  started_ms: number;
  ended_ms: number;
  subagents?: Row[];
}
interface SourceRow {
  key: string;
  path: string[];
  requests: number;
  cost_usd: number;
  items: number;
  item_tokens: number;
}
interface Miss {
  cause: string;
  description: string;
  misses: number;
  tokens: number;
  cost_usd: number | null;
}
interface Bar {
  key: string;
  projects: Record<string, number>;
  models: Record<string, number>;
}
interface Budget {
  scope: string;
  project: string | null;
  per: string;
  unit: string;
  limit: number;
  spent: number;
  reserved: number;
  warn_only: boolean;
  resets_ms: number | null;
  runs_out_ms: number | null;
  extended: number;
  origin: string;
  refusals: number;
  alert: "warning" | "refusing" | null;
  extend_command: string | null;
}
interface Refusals {
  project: string;
  cause: string;
  refusals: number;
  last_ms: number;
  message: string;
}
interface Call {
  id: string;
  at_ms: number;
  subagent: string;
  model: string;
  purpose: string;
  ending: string;
  input_tokens: number;
  cache_read_tokens: number;
  cache_write_tokens: number;
  output_tokens: number;
  cost_usd: number | null;
  estimated: boolean;
  duration_ms: number;
  wait_ms: number | null;
  miss: Miss | null;
  observed: boolean;
  net_saved_usd: number;
  makeup: number[];
  decisions: { lever: string; reason: string }[];
}
interface LeverOff {
  upstream: string;
  model: string;
  project: string;
  caller: string;
  lever: string;
  reason: string;
  until: number;
}
interface Stretch {
  model: string | null;
  prompts: number;
  cost_usd_per_prompt: number | null;
  steps_per_prompt: number;
}

interface Views {
  pulse: { revision: string; demo: boolean; mode: string; zone: string | null };
  overview: {
    total: Totals;
    projects: Row[];
    models: Row[];
    bars: Bar[];
    sources: SourceRow[];
    misses: Miss[];
    budgets: Budget[];
    refusals: Refusals[];
    now_ms: number;
    quotas: { upstream: string; window: string; used_percent: number }[];
    levers_off: LeverOff[];
  };
  sessions: { count: number; page_size: number; rows: SessionRow[] };
  session: {
    session: SessionRow;
    calls: Call[];
    makeup_sources: string[];
    sources: SourceRow[];
    misses: Miss[];
    refusals: Refusals[];
  } | null;
  advice: {
    findings: { kind: string; usd_per_week: number; finding: string; remedy: string }[];
    drift: {
      project: string;
      agent: string;
      at_ms: number;
      changed: string[];
      before: Stretch;
      after: Stretch;
    }[];
  };
}
