BEGIN TRANSACTION;
CREATE TABLE counts (source TEXT, state TEXT, count INTEGER NOT NULL, PRIMARY KEY (source, state)) WITHOUT ROWID;
INSERT INTO "counts" VALUES('agent-task.lifecycle','queued',0);
INSERT INTO "counts" VALUES('agent-task.lifecycle','running',0);
INSERT INTO "counts" VALUES('agent-task.lifecycle','succeeded',1);
INSERT INTO "counts" VALUES('observation.sqlite','failed',3);
INSERT INTO "counts" VALUES('observation.sqlite','running',0);
INSERT INTO "counts" VALUES('observation.sqlite','succeeded',3);
INSERT INTO "counts" VALUES('worktree.provider','running',1);
CREATE TABLE items (
        identity TEXT PRIMARY KEY, source TEXT NOT NULL, id TEXT NOT NULL, state TEXT NOT NULL, sort_at TEXT NOT NULL
    ) WITHOUT ROWID;
INSERT INTO "items" VALUES('task-01ed1c1c','agent-task.lifecycle','task-01ed1c1c','succeeded','2027-01-04T17:58:07.116Z');
INSERT INTO "items" VALUES('run-7b30e79e3135','observation.sqlite','run-7b30e79e3135','failed','2027-01-04T17:57:59.807Z');
INSERT INTO "items" VALUES('suite-3a55cec96bb6','observation.sqlite','suite-3a55cec96bb6','failed','2027-01-04T17:58:03.085Z');
INSERT INTO "items" VALUES('explore-0951b60e0ec0','observation.sqlite','explore-0951b60e0ec0','failed','2027-01-04T17:58:06.057Z');
INSERT INTO "items" VALUES('reduce-2cf61ae6ec7e','observation.sqlite','reduce-2cf61ae6ec7e','succeeded','2027-01-04T17:58:01.977Z');
INSERT INTO "items" VALUES('trace-4dcdfb39c588','observation.sqlite','trace-4dcdfb39c588','succeeded','2027-01-04T17:58:06.534Z');
INSERT INTO "items" VALUES('trace-216b28721465','observation.sqlite','trace-216b28721465','succeeded','2027-01-04T17:58:06.705Z');
INSERT INTO "items" VALUES('worktree:native:shop@twintrace/task-01ed1c1c','worktree.provider','worktree:native:shop@twintrace/task-01ed1c1c','running','2027-01-04T17:58:06.914Z');
CREATE TABLE records (
        source TEXT NOT NULL, id TEXT NOT NULL, identity TEXT NOT NULL, job_id TEXT, state TEXT NOT NULL,
        owner TEXT, sort_at TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (source, id));
INSERT INTO "records" VALUES('observation.sqlite','run-7b30e79e3135','run-7b30e79e3135',NULL,'failed','6a321e7bf35e5954','2027-01-04T17:57:59.807Z','{"source":"observation.sqlite","id":"run-7b30e79e3135","kind":"run","state":"failed","created_at":"2027-01-04T17:57:58.907Z","updated_at":"2027-01-04T17:57:59.807Z","finished_at":"2027-01-04T17:57:59.807Z","run_id":"run-7b30e79e3135","owner":"6a321e7bf35e5954","command":"twintrace run scenarios/buy.json --baseline old --candidate new --no-screenshots --out saved/run","cwd":"/srv/shop","artifacts":[{"id":"run-7b30e79e3135:run-folder","kind":"run-folder","uri":"file:///srv/shop/saved/run"}],"details":{"scenario":"buy","out":"/srv/shop/saved/run","verdict":"regression","sentence":"At 0 ms, after action 1 (activate button \"Buy\"), the page threw: ReferenceError: missing is not defined.","status":"fail","git_sha":"db595ac2e3620d15e0bb4a9d639cc1235712eac6"}}');
INSERT INTO "records" VALUES('observation.sqlite','reduce-2cf61ae6ec7e','reduce-2cf61ae6ec7e',NULL,'succeeded','9eaf9741777e52c7','2027-01-04T17:58:01.977Z','{"source":"observation.sqlite","id":"reduce-2cf61ae6ec7e","kind":"reduce","state":"succeeded","created_at":"2027-01-04T17:58:00.070Z","updated_at":"2027-01-04T17:58:01.977Z","finished_at":"2027-01-04T17:58:01.977Z","run_id":"reduce-2cf61ae6ec7e","owner":"9eaf9741777e52c7","command":"twintrace reduce saved/run","cwd":"/srv/shop","artifacts":[{"id":"reduce-2cf61ae6ec7e:run-folder","kind":"run-folder","uri":"file:///srv/shop/saved/run"}],"details":{"out":"/srv/shop/saved/run","sentence":"From 1 action to 1 in 0 attempts: reproduced 10 of 10, baseline 0 of 3","status":"pass","git_sha":"db595ac2e3620d15e0bb4a9d639cc1235712eac6"}}');
INSERT INTO "records" VALUES('observation.sqlite','suite-3a55cec96bb6','suite-3a55cec96bb6',NULL,'failed','c0fa0cb3c9830f0d','2027-01-04T17:58:03.085Z','{"source":"observation.sqlite","id":"suite-3a55cec96bb6","kind":"suite","state":"failed","created_at":"2027-01-04T17:58:02.200Z","updated_at":"2027-01-04T17:58:03.085Z","finished_at":"2027-01-04T17:58:03.085Z","run_id":"suite-3a55cec96bb6","owner":"c0fa0cb3c9830f0d","command":"twintrace run scenarios --baseline old --candidate new --no-screenshots --out saved/suite","cwd":"/srv/shop","artifacts":[{"id":"suite-3a55cec96bb6:run-folder","kind":"run-folder","uri":"file:///srv/shop/saved/suite"}],"details":{"out":"/srv/shop/saved/suite","verdict":"regression","sentence":"Of 1 scenario, 1 failed.","counts":{"regression":1},"status":"fail","git_sha":"db595ac2e3620d15e0bb4a9d639cc1235712eac6"}}');
INSERT INTO "records" VALUES('observation.sqlite','explore-0951b60e0ec0','explore-0951b60e0ec0',NULL,'failed','08925ca67c1f294c','2027-01-04T17:58:06.057Z','{"source":"observation.sqlite","id":"explore-0951b60e0ec0","kind":"explore","state":"failed","created_at":"2027-01-04T17:58:03.314Z","updated_at":"2027-01-04T17:58:06.057Z","finished_at":"2027-01-04T17:58:06.057Z","run_id":"explore-0951b60e0ec0","owner":"08925ca67c1f294c","command":"twintrace explore --baseline old --candidate new --sessions 1 --out saved/found","cwd":"/srv/shop","artifacts":[{"id":"explore-0951b60e0ec0:run-folder","kind":"run-folder","uri":"file:///srv/shop/saved/found"}],"details":{"out":"/srv/shop/saved/found","verdict":"regression","sentence":"1 finding from 14 actions in 1 session.","status":"fail","git_sha":null}}');
INSERT INTO "records" VALUES('observation.sqlite','trace-4dcdfb39c588','trace-4dcdfb39c588',NULL,'succeeded','caaf774d7f5263ab','2027-01-04T17:58:06.534Z','{"source":"observation.sqlite","id":"trace-4dcdfb39c588","kind":"trace","state":"succeeded","created_at":"2027-01-04T17:58:06.522Z","updated_at":"2027-01-04T17:58:06.534Z","finished_at":"2027-01-04T17:58:06.534Z","run_id":"trace-4dcdfb39c588","owner":"caaf774d7f5263ab","command":"twintrace trace . boot --span boot:boot.start:boot.end --baseline --text","cwd":"/srv/shop","artifacts":[{"id":"trace-4dcdfb39c588:artifacts","kind":"artifacts","uri":"file:///srv/data/artifacts/trace-4dcdfb39c588"}],"details":{"component_id":"shop","scenario":"boot","rig_id":null,"secret_env":null,"artifacts":"/srv/data/artifacts/trace-4dcdfb39c588","status":"pass","git_sha":"db595ac2e3620d15e0bb4a9d639cc1235712eac6"}}');
INSERT INTO "records" VALUES('observation.sqlite','trace-216b28721465','trace-216b28721465',NULL,'succeeded','384b4e8360265bd4','2027-01-04T17:58:06.705Z','{"source":"observation.sqlite","id":"trace-216b28721465","kind":"trace","state":"succeeded","created_at":"2027-01-04T17:58:06.670Z","updated_at":"2027-01-04T17:58:06.705Z","finished_at":"2027-01-04T17:58:06.705Z","run_id":"trace-216b28721465","owner":"384b4e8360265bd4","command":"twintrace trace . boot --span boot:boot.start:boot.end --repeat 5 --output saved/series.json --text","cwd":"/srv/shop","artifacts":[{"id":"trace-216b28721465:artifacts","kind":"artifacts","uri":"file:///srv/data/artifacts/trace-216b28721465"}],"details":{"component_id":"shop","scenario":"boot","rig_id":null,"secret_env":null,"artifacts":"/srv/data/artifacts/trace-216b28721465","status":"pass","git_sha":null}}');
INSERT INTO "records" VALUES('agent-task.lifecycle','task-01ed1c1c','task-01ed1c1c',NULL,'succeeded','836279cbc1361671','2027-01-04T17:58:07.116Z','{"source":"agent-task.lifecycle","id":"task-01ed1c1c","kind":"agent-task","state":"succeeded","created_at":"2027-01-04T17:58:06.908Z","updated_at":"2027-01-04T17:58:07.116Z","finished_at":"2027-01-04T17:58:07.116Z","run_id":"task-01ed1c1c","owner":"836279cbc1361671","command":"sh -c ''echo done > notes.txt''","cwd":"/srv/data/task-worktrees/task-01ed1c1c/shop","context":{"repository":"/srv/shop","worktree":"shop@twintrace/task-01ed1c1c"},"artifacts":[{"id":"task-01ed1c1c:patch","kind":"patch","uri":"file:///srv/data/tasks/task-01ed1c1c/changes.patch"},{"id":"task-01ed1c1c:branch","kind":"branch","uri":"git+file:///srv/shop@twintrace/task-01ed1c1c"}],"evidence":[{"id":"task-01ed1c1c:agent-log","kind":"agent-log","uri":"file:///srv/data/tasks/task-01ed1c1c/agent.log"}],"details":{"schema":"twintrace.agent-task/1","repeatable":true,"plan":{"series":"task-01ed1c1c","command":["sh","-c","echo done > notes.txt"],"origin":"/srv/shop","repository":"/srv/shop","base":"4a55360cc5215529a6e474a04bd1722b623c1a20","prompt":"","timeout_seconds":null,"task_url":null,"attempts":1,"gate":null},"attempt":1,"sentence":"The agent exited with 0. Edits to 1 file are saved.","agent_exit_code":0,"timed_out":false,"commit":"db20926ae6e08d91607f2c86401240548f589bc8","changed_files":1,"failure":null,"result":null,"refused":{}}}');
INSERT INTO "records" VALUES('worktree.provider','worktree:native:shop@twintrace/task-01ed1c1c','worktree:native:shop@twintrace/task-01ed1c1c',NULL,'running',NULL,'2027-01-04T17:58:06.914Z','{"source":"worktree.provider","id":"worktree:native:shop@twintrace/task-01ed1c1c","kind":"worktree","state":"running","created_at":"2027-01-04T17:58:06.914Z","cwd":"/srv/data/task-worktrees/task-01ed1c1c/shop","context":{"repository":"/srv/shop","worktree":"shop@twintrace/task-01ed1c1c"},"details":{"series":"task-01ed1c1c","repository":"/srv/shop","base":"4a55360cc5215529a6e474a04bd1722b623c1a20"}}');
CREATE INDEX records_by_identity ON records (identity);
CREATE INDEX records_by_job ON records (job_id) WHERE job_id IS NOT NULL;
CREATE INDEX records_by_time ON records (source, sort_at, id);
CREATE INDEX active_records ON records (owner) WHERE state IN ('queued', 'running');
CREATE INDEX faulty_tasks ON records (id) WHERE source = 'agent-task.lifecycle' AND (CASE WHEN NOT json_valid(body) THEN 'malformed_metadata'
    WHEN json_type(body, '$.details') IS NOT 'object' THEN 'missing_metadata'
    WHEN json_extract(body, '$.details.schema') IS NOT 'twintrace.agent-task/1' THEN 'legacy_schema'
    WHEN json_extract(body, '$.state') IS NOT state THEN 'conflicting_projections'
    WHEN json_extract(body, '$.runner_id') LIKE 'fixture%' THEN 'fixture_runner_provenance' END) IS NOT NULL;
CREATE INDEX items_by_state ON items (source, state, sort_at, id);
CREATE TRIGGER record_added AFTER INSERT ON records BEGIN DELETE FROM items WHERE identity = NEW.identity;
    INSERT INTO items SELECT identity, source, id, state, sort_at FROM records WHERE identity = NEW.identity
        ORDER BY CASE source WHEN 'agent-task.lifecycle' THEN 4 WHEN 'daemon.jobs-json' THEN 2
    WHEN 'observation.sqlite' THEN 1 ELSE 0 END DESC, sort_at DESC, id DESC LIMIT 1; END;
CREATE TRIGGER record_changed AFTER UPDATE ON records BEGIN DELETE FROM items WHERE identity = OLD.identity;
    INSERT INTO items SELECT identity, source, id, state, sort_at FROM records WHERE identity = OLD.identity
        ORDER BY CASE source WHEN 'agent-task.lifecycle' THEN 4 WHEN 'daemon.jobs-json' THEN 2
    WHEN 'observation.sqlite' THEN 1 ELSE 0 END DESC, sort_at DESC, id DESC LIMIT 1; DELETE FROM items WHERE identity = NEW.identity;
    INSERT INTO items SELECT identity, source, id, state, sort_at FROM records WHERE identity = NEW.identity
        ORDER BY CASE source WHEN 'agent-task.lifecycle' THEN 4 WHEN 'daemon.jobs-json' THEN 2
    WHEN 'observation.sqlite' THEN 1 ELSE 0 END DESC, sort_at DESC, id DESC LIMIT 1; END;
CREATE TRIGGER record_removed AFTER DELETE ON records BEGIN DELETE FROM items WHERE identity = OLD.identity;
    INSERT INTO items SELECT identity, source, id, state, sort_at FROM records WHERE identity = OLD.identity
        ORDER BY CASE source WHEN 'agent-task.lifecycle' THEN 4 WHEN 'daemon.jobs-json' THEN 2
    WHEN 'observation.sqlite' THEN 1 ELSE 0 END DESC, sort_at DESC, id DESC LIMIT 1; END;
CREATE TRIGGER item_added AFTER INSERT ON items BEGIN INSERT INTO counts VALUES (NEW.source, NEW.state, 1)
        ON CONFLICT (source, state) DO UPDATE SET count = count + 1; END;
CREATE TRIGGER item_removed AFTER DELETE ON items BEGIN INSERT INTO counts VALUES (OLD.source, OLD.state, -1)
        ON CONFLICT (source, state) DO UPDATE SET count = count + -1; END;
COMMIT;
PRAGMA user_version = 2;
