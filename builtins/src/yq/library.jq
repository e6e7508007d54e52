# yq's operators that jq lacks or has otherwise. These definitions see jq's builtins, not each other.

def keys: keys_unsorted;
def has($key): has($key)? // false;
def type: tag;
def kind: if type == "object" then "map" elif type == "array" then "seq" else "scalar" end;
def with(target; change): target |= change;
def filter(condition): map(select(condition));
def any_c(condition): any(condition);
def all_c(condition): all(condition);
def explode(f): f |= (tojson | fromjson);
def unique: reduce .[] as $item ([]; if any(. == $item) then . else . + [$item] end);
def sort_keys(f): (f | objects) |= (to_entries | sort_by(.key) | from_entries);
def sortKeys(f): (f | objects) |= (to_entries | sort_by(.key) | from_entries);
def pick(f):
  . as $whole
  | try pick(f) catch ($whole | [f][0] as $keys
    | if type == "array" then [.[$keys[]]] else reduce ($keys[] | select(in($whole))) as $key ({}; .[$key] = $whole[$key]) end);
def omit($keys): delpaths($keys | map([.]));
def sub($regex; replacement): gsub($regex; replacement);

def upcase: ascii_upcase;
def downcase: ascii_downcase;
def to_number: tonumber;
def to_string: tostring;
def to_json($indent): _encode("json"; $indent) | if $indent == 0 then rtrimstr("\n") end;
def to_json: _encode("json"; 2);
def from_json: fromjson;
def to_yaml($indent): _encode("yaml"; $indent);
def to_yaml: _encode("yaml"; 2);
def from_yaml: _decode("yaml");
def to_xml: _encode("xml"; 2);
def from_xml: _decode("xml");
def to_props: _encode("props"; 2);
def from_props: _decode("props");
def from_csv: _decode("csv");
def from_tsv: _decode("tsv");

def strenv($name): $ENV[$name] // "";
def env($name): $ENV[$name] // error("value for env variable '\($name)' not provided in env()") | _decode("yaml");
def envsubst:
  gsub("\\$(?:\\{(?<name>\\w+)(?::?-(?<default>[^}]*))?\\}|(?<bare>\\w+))"; ($ENV[.name // .bare] | select(. != "")) // .default // "");
def load($file): load_str($file) | _decode("yaml");

def documentIndex: _place[0];
def document_index: _place[0];
def di: _place[0];
def fileIndex: _place[1];
def file_index: _place[1];
def fi: _place[1];
def filename: _place[2];
def splitDoc: _split;
def split_doc: _split;
def _documents: range(_count) as $position | _document($position);
