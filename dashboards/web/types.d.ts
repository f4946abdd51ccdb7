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
  imported_requests: number;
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
  title: string | null;
  branch: string;
  tags: string[];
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
  unpriced: boolean;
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
  parts: Record<string, number>;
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
interface TeamBudget {
  scope: string;
  project: string | null;
  member: string | null;
  per: string;
  unit: string;
  limit: number;
  extended: number;
  spent: number;
  leased: number;
  unsettled: number;
  left: number;
  warn_only: boolean;
  resets_ms: number | null;
}
interface Lease {
  member: string;
  unit: string;
  amount: number;
  renewed_at: string;
}
interface TeamView {
  team: { time_zone: string };
  sees_all: boolean;
  span: Span;
  total: Totals;
  bars: Bar[];
  member: Row[];
  project: Row[];
  model: Row[];
  budgets: TeamBudget[];
  unsettled: Lease[];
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
  status: number | null;
  error_type: string | null;
  imported: boolean;
  input_tokens: number;
  cache_read_tokens: number;
  cache_write_tokens: number;
  output_tokens: number;
  cost_usd: number | null;
  estimated: boolean;
  duration_ms: number | null;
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
interface Drift {
  project: string;
  agent: string;
  at_ms: number;
  changed: string[];
  before: Stretch;
  after: Stretch;
}
interface Finding {
  project: string;
  kind: string;
  usd_per_week: number;
  summary: string;
  items: string[];
  remedy: string;
}
interface Comparison {
  has_expired: boolean;
  remarks: string[];
  passages: ({ same: string } | { sent: string; got: string })[];
}
interface Edit {
  number: number;
  description: string;
  first_call: number | null;
  is_new: boolean;
  is_superseded: boolean;
  tokens_before: number | null;
  tokens_after: number | null;
  saved_usd: number | null;
  saved_in_all_usd: number | null;
  comparison: Comparison | null;
}
interface ChosenCall {
  edits: Edit[];
  why_no_edits: string;
}
interface SessionView {
  session: SessionRow;
  calls: Call[];
  chosen: ChosenCall | null;
  makeup_sources: string[];
  simulated_levers: string[];
  sources: SourceRow[];
  misses: Miss[];
  refusals: Refusals[];
}
/** As the address has it, and as the proxy has read it. */
type Period = { since: string; until: string | null };
type Span = { since_ms: number | null; until_ms: number | null };
interface Page<Item> {
  count: number;
  page: number;
  pages: number;
  rows: Item[];
}

interface Views {
  pulse: { revision: string; demo: boolean; team: boolean; mode: string; zone: string | null };
  overview: {
    span: Span;
    total: Totals;
    first_call_ms: number;
    session_count: number;
    sessions: SessionRow[];
    projects: Row[];
    models: Row[];
    bars: { key: string; projects: Bar["parts"]; models: Bar["parts"] }[];
    sources: SourceRow[];
    misses: Miss[];
    budgets: Budget[];
    refusals: Refusals[];
    now_ms: number;
    quotas: { upstream: string; window: string; used_percent: number }[];
    levers_off: LeverOff[];
  };
  sessions: { span: Span; list: Page<SessionRow> };
  session: SessionView | null;
  sources: { span: Span; bill: Totals; cost_usd: number; list: Page<SourceRow> };
  team: TeamView | { error: string; unsent_calls: number } | null;
  advice: { since_ms: number; until_ms: number; findings: Finding[]; drift: Drift[] };
}
