# Each line after this set-up is run by the real sqlite3 and by ours, and must give the same.
sqlite3 db <<'SQL'
create table t(a integer primary key, b text, c real, d blob);
insert into t values(1,'x y',1.5,x'41ff'),(2,'a"b,c''d',null,null),(3,'é日本'||char(10)||'z'||char(9)||'q<&',1e100,'');
create table "a b"("x y" text, id integer primary key autoincrement, "order" default -0.25);
insert into "a b"("x y") values(''), ('\n' || char(13, 10));
create table g(a, b as (a + 1)); insert into g values(1);
create index i on t(b); create view v as select a, b from t;
create trigger r after insert on t begin select 1; end;
SQL
printf '\xef\xbb\xbfid,"full name",note\r\n1,"Ada, ""A""",\r\n2,"two\r\nlines",\xff\r\n3,,last' > people.csv

for m in list csv tabs line column json markdown table box quote insert html ascii; do sqlite3 db ".mode $m" 'select * from t'; done
for m in list csv tabs line column json markdown table box quote insert html ascii; do sqlite3 db '.headers on' ".mode $m" 'select * from t; select * from t where 0'; done
for m in list csv tabs line column json markdown table box quote html ascii; do sqlite3 -$m db 'select a, c from t'; sqlite3 db --header -$m -nullvalue - 'select * from "a b", g; select null'; done
sqlite3 -separator ';' -newline '|' db 'select a, c from t'; sqlite3 -csv -separator ';' -noheader db "select 'a;b', 'a,b'"
for m in column box markdown; do sqlite3 db ".mode $m" "select printf('%.130c', 'é') a, 1 b union all select 'x', 2" '.width 3 -9' 'select b, a from t'; done
sqlite3 db '.mode table --wrap 4' 'select b from t' '.mode insert "my table"' '.header on' 'select 1 "select"' '.m list' '.sep "\t" "\072\n"' 'select 1, 2'
sqlite3 db .tables '.tables %b' .indexes '.indexes t' '.tables none'; sqlite3 :memory: .tables .databases .schema .dump
for i in $(seq 23); do echo "create table table_number_$i(a);"; done | sqlite3 many; sqlite3 many .tables
sqlite3 db .schema '.schema t' '.schema a%' '.schema [gv]' '.schema --nosys'
sqlite3 db "attach ':memory:' as m; create table m.x(a); create temp table y(a); create index m.j on x(a)" .tables '.schema x' '.schema y'
sqlite3 db .dump '.dump t' '.dump g v' '.dump --data-only t' '.dump --nosys'
sqlite3 db .dump | sqlite3 copy; sqlite3 copy 'select hex("x y") from "a b"' .schema
sqlite3 f "create virtual table s using fts5(x); insert into s values('red fox')" '.schema s'; sqlite3 f .dump | sqlite3 h; sqlite3 h "select * from s('fox')"
sqlite3 db '.import --csv people.csv p' '.schema p' '.mode quote' 'select * from p'
sqlite3 db 'create table p(a int, b, c)' '.mode csv' '.import --skip 1 people.csv p' 'select typeof(a), * from p'
printf 'a\tb\n1\t"x\n' | sqlite3 db '.mode tabs' '.import /dev/stdin p' 'select * from p'
printf 'a,a,b,,c\n1,2\n\n1,2,3,4,5,6\n"x"y",2,3,4,\n' > odd.csv; sqlite3 db '.import --csv odd.csv p' '.schema p' '.mode quote' 'select * from p'
sqlite3 db '.import none p'; echo $?; sqlite3 db '.import /dev/null p'
printf '.once a\nselect 1;\nselect 2;\n.output b\n.print x "y z"\nselect 3;\n.output\nselect 4;' | sqlite3 db; cat a b
echo 'select 1;' > s.sql; sqlite3 -init s.sql -cmd '.mode json' db '.read s.sql' '.backup c' '.open c' 'select count(*) from t' '.open' '.restore c' .tables '.exit 4'
printf '# note\r\n-- note\r\n.mode csv\r\n/* a\r\n*/\r\nselect 1,\r\n2 ; select 2;\r\nselect 3' | sqlite3 db
printf 'select 1;\n\nselect x\n from t;\ninsert into t(a) values(1);\n.foo\nselect 2; selec 3;\nselect "' | sqlite3 db
printf 'select 1;\nselec x;\nselect 2;\n' | sqlite3 -bail db
printf '.changes on\ndelete from t;\n.echo on\nselect 1;\n.print a\n.quit\nselect 2;' | sqlite3 db
sqlite3 db 'select * from none' 'select 1'; echo $?; sqlite3 db 'select 1; insert into t(a) values(1); select 2'
sqlite3 db "select a, b, c, d, a + 1, b || 'some longer text', c * 2, missing, d from t where a > 1 order by b, c, d, a, b"
sqlite3 -readonly db 'delete from t'; echo $?; sqlite3 -readonly none .tables; echo $?; sqlite3 no/db 'select 1'
sqlite3 people.csv 'select * from t'; echo $?; sqlite3 people.csv .tables; echo $?; sqlite3 -x; echo $?; sqlite3 db '.read none'
sqlite3 db 'explain query plan select a from g union all select distinct c from t'
sqlite3 db "select sum(value), 'é1' regexp '^.\d$', sqrt(16), '{\"a\":2}' ->> 'a' from generate_series(1, 9, 2)" "select writefile('w', 'abc'), readfile('w'), readfile('none') is null"
sqlite3 db 'select a, value from t, generate_series(1, a) order by 1, 2'
for m in list csv line box html; do sqlite3 -$m db 'select 0.1 + 0.2 a, 1 / 3.0 b, 1e999 c, 1e15 d, 2.0 e, -1e-7 f'; done
sqlite3 -header db 'pragma journal_mode=wal' 'pragma journal_mode'; sqlite3 db 'delete from g; vacuum; select * from pragma_journal_mode'; ls; od -An -j18 -N2 -tu1 db
sqlite3 n 'pragma page_size=1024; pragma user_version=7; PRAGMA JOURNAL_MODE = "WAL"; create table t(a)' 'pragma journal_mode=truncate; pragma user_version; pragma page_size'; sqlite3 n 'pragma journal_mode'; sqlite3 :memory: 'pragma journal_mode=wal'
sqlite3 db "attach 'o' as o; pragma o.journal_mode=wal; create table o.t(a); pragma journal_mode; pragma o.journal_mode=x" 'pragma o.wal_checkpoint(truncate); pragma main.wal_checkpoint' '.backup o c'; sqlite3 c 'pragma journal_mode'
sqlite3 db 'begin; pragma journal_mode=wal'; sqlite3 -readonly db 'pragma journal_mode=wal'; sqlite3 db 'pragma journal_mode'
