# The builtins that are written in jq. Each is parsed only when a filter reaches it.

def select(f): if f then . else empty end;
def values: select(. != null);
def nulls: select(. == null);
def booleans: select(type == "boolean");
def numbers: select(type == "number");
def strings: select(type == "string");
def arrays: select(type == "array");
def objects: select(type == "object");
def iterables: select(type | . == "array" or . == "object");
def scalars: select(type | . != "array" and . != "object");
def finites: select(isfinite);
def normals: select(isnormal);

def recurse(f): def step: ., (f | step); step;
def recurse(f; condition): recurse(f | select(condition));
def repeat(f): def again: f, again; again;
def while(condition; update): def step: if condition then ., (update | step) else empty end; step;
def until(condition; update): def step: if condition then . else update | step end; step;
def range($end): range(0; $end);

def first: .[0];
def last: .[-1];
def nth($n): .[$n];
def nth($n; f): if $n < 0 then error("nth doesn't support negative indices") else first(skip($n; f)) end;
def isempty(f): first((f | false), true);
def any(f; condition): first((f | if condition then true else empty end), false);
def all(f; condition): first((f | if condition then empty else false end), true);
def any(condition): any(.[]; condition);
def all(condition): all(.[]; condition);
def any: any(.[]; .);
def all: all(.[]; .);

def in(container): . as $key | container | has($key);
def inside(container): . as $part | container | contains($part);
def index($part): indices($part) | .[0];
def rindex($part): indices($part) | .[-1:][0];
def map_values(f): .[] |= f;
def with_entries(f): to_entries | map(f) | from_entries;
def transpose: [range(map(length) | max // 0) as $column | map(.[$column])];
def combinations: if length == 0 then [] else .[0][] as $first | [$first] + (.[1:] | combinations) end;
def combinations($n): . as $set | [range($n) | $set] | combinations;

def paths: path(..) | select(length > 0);
def paths(f): path(.. | select(f)) | select(length > 0);
def pick(f): . as $whole | reduce path(f) as $path (null; setpath($path; $whole | getpath($path)));

def IN(candidates): . as $wanted | any(candidates; . == $wanted);
def IN(source; candidates): any(source == candidates; .);
def INDEX(rows; key): reduce rows as $row ({}; .[$row | key | tostring] = $row);
def INDEX(key): INDEX(.[]; key);
def JOIN($index; rows; key): rows | [., $index[key]];
def JOIN($index; rows; key; combine): JOIN($index; rows; key) | combine;
def JOIN($index; key): [JOIN($index; .[]; key)];

def tostream:
  def events($path):
    if (type == "array" or type == "object") and length > 0 then
      keys_unsorted as $keys | ($keys[] as $key | .[$key] | events($path + [$key])), [$path + $keys[-1:]]
    else [$path, .] end;
  events([]);
def fromstream(events):
  foreach events as $event ([null, false];
    if .[1] then [null, false] end
    | if $event | length == 2 then setpath([0] + $event[0]; $event[1]) end
    | .[1] = (($event[0] | length) + ($event | length) == 2);
    select(.[1]) | .[0]);
def truncate_stream(events): . as $depth | null | events | select(.[0] | length > $depth) | .[0] |= .[$depth:];

def scan($regex): scan($regex; null);
def splits($regex; flags): split($regex; flags)[];
def splits($regex): splits($regex; null);
def sub($regex; replacement; $flags): _substitute($regex; replacement; $flags);
def sub($regex; replacement): _substitute($regex; replacement; "");
def gsub($regex; replacement; $flags): _substitute($regex; replacement; $flags + "g");
def gsub($regex; replacement): _substitute($regex; replacement; "g");

def todateiso8601: strftime("%Y-%m-%dT%H:%M:%SZ");
def fromdateiso8601: strptime("%Y-%m-%dT%H:%M:%SZ") | mktime;
def todate: todateiso8601;
def fromdate: fromdateiso8601;

def debug(message): (message | debug | empty), .;
def halt_error: halt_error(5);
