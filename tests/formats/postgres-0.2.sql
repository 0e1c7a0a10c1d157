-- Written by release 0.2.0, in the story of `build_airtable` in test_formats_0_2.py.
CREATE TABLE public._airtable_bindings (
    capture text NOT NULL,
    resource_id text NOT NULL,
    entry text NOT NULL
);
CREATE TABLE public._airtable_captures (
    capture text NOT NULL,
    layout text NOT NULL,
    common text NOT NULL,
    last_time double precision DEFAULT 0 NOT NULL
);
CREATE TABLE public._airtable_catalog (
    sql_schema text NOT NULL,
    sql_table text NOT NULL,
    sql_column text NOT NULL,
    "position" integer NOT NULL,
    kind text NOT NULL,
    slot text NOT NULL,
    base_id text,
    base_name text,
    table_id text,
    table_name text,
    field_id text,
    field_name text,
    field_type text,
    description text,
    table_description text,
    linked_table_id text,
    linked_sql_table text,
    details text
);
CREATE TABLE public._airtable_files (
    capture text NOT NULL,
    base_id text NOT NULL,
    id text NOT NULL,
    location text NOT NULL,
    file_name text,
    size bigint,
    sha256 text,
    stored_at timestamp with time zone,
    problem text,
    entry text NOT NULL
);
CREATE TABLE public._airtable_format (
    version integer NOT NULL,
    state_version integer NOT NULL
);
CREATE TABLE public._airtable_ledger (
    binding bigint NOT NULL,
    id text NOT NULL,
    digest text NOT NULL
);
CREATE TABLE public._airtable_status (
    capture text NOT NULL,
    resource_id text NOT NULL,
    sql_schema text,
    sql_table text,
    last_success timestamp with time zone,
    problem text,
    blocked_retype text,
    foreign_rows bigint NOT NULL
);
CREATE TABLE public._airtable_tables (
    capture text NOT NULL,
    resource_id text NOT NULL,
    part text NOT NULL,
    sql_schema text NOT NULL,
    sql_table text NOT NULL,
    key_name text NOT NULL,
    losses integer NOT NULL,
    generation integer NOT NULL
);
CREATE TABLE public._airtable_writers (
    capture text NOT NULL,
    holder text NOT NULL,
    renewed_at timestamp with time zone NOT NULL,
    writes bigint NOT NULL
);
CREATE TABLE public.shop__items (
    id text NOT NULL,
    created_time timestamp with time zone,
    _synced_at timestamp with time zone,
    _errored_fields jsonb,
    name text,
    qty numeric,
    share numeric,
    tags jsonb,
    photos jsonb,
    supplier jsonb,
    _deleted_at timestamp with time zone
);
CREATE TABLE public.shop__items__comments (
    id text NOT NULL,
    created_time timestamp with time zone,
    _synced_at timestamp with time zone,
    record_id text,
    text text,
    author jsonb,
    last_updated_time timestamp with time zone,
    parent_comment_id text,
    mentioned jsonb,
    reactions jsonb,
    attachments jsonb,
    _deleted_at timestamp with time zone,
    author_id text,
    author_email text
);
CREATE TABLE public.shop__items__comments__history (
    id text NOT NULL,
    _valid_from timestamp with time zone NOT NULL,
    _valid_to timestamp with time zone,
    _digest text,
    created_time timestamp with time zone,
    record_id text,
    text text,
    author jsonb,
    last_updated_time timestamp with time zone,
    parent_comment_id text,
    mentioned jsonb,
    reactions jsonb,
    attachments jsonb,
    author_id text,
    author_email text
);
CREATE TABLE public.shop__items__history (
    id text NOT NULL,
    _valid_from timestamp with time zone NOT NULL,
    _valid_to timestamp with time zone,
    _digest text,
    created_time timestamp with time zone,
    name text,
    qty numeric,
    share numeric,
    tags jsonb,
    photos jsonb,
    supplier jsonb
);
CREATE TABLE public.shop__items__photos (
    record_id text NOT NULL,
    "position" bigint NOT NULL,
    id text,
    filename text,
    url text,
    type text,
    size bigint,
    thumbnails jsonb,
    location text
);
CREATE TABLE public.shop__items__supplier (
    record_id text NOT NULL,
    "position" bigint NOT NULL,
    linked_id text
);
CREATE TABLE public.shop__items__tags (
    record_id text NOT NULL,
    "position" bigint NOT NULL,
    value text
);
CREATE TABLE public.shop__suppliers (
    id text NOT NULL,
    created_time timestamp with time zone,
    _synced_at timestamp with time zone,
    _errored_fields jsonb,
    name text,
    items jsonb,
    stock numeric,
    _deleted_at timestamp with time zone
);
CREATE TABLE public.shop__suppliers__history (
    id text NOT NULL,
    _valid_from timestamp with time zone NOT NULL,
    _valid_to timestamp with time zone,
    _digest text,
    created_time timestamp with time zone,
    name text,
    items jsonb,
    stock numeric
);
CREATE TABLE public.shop__suppliers__items (
    record_id text NOT NULL,
    "position" bigint NOT NULL,
    linked_id text
);
CREATE TABLE public.staff__people (
    id text NOT NULL,
    created_time timestamp with time zone,
    _synced_at timestamp with time zone,
    _errored_fields jsonb,
    name text,
    email text,
    _deleted_at timestamp with time zone
);
CREATE TABLE public.staff__people__history (
    id text NOT NULL,
    _valid_from timestamp with time zone NOT NULL,
    _valid_to timestamp with time zone,
    _digest text,
    created_time timestamp with time zone,
    name text,
    email text
);
INSERT INTO public._airtable_bindings VALUES ('acmeCo/airtable', 'appQKqgvpMitAUvhK/tblXb7dNW1q6gdElb', '{"scan":{"finished":true},"position":{"hook":"achShop0000000002","next":4,"at":1767622260.7536116},"name":"Shop/Suppliers/tblXb7dNW1q6gdElb","number":3,"discovered":true,"target":"acmeCo/Shop/Suppliers/tblXb7dNW1q6gdElb","destination":"0","backfill":" True True 0","sent_names":["fldIopE0bkeDnSzpo","fldQlfBratpzvjmPf","fldv26ZcmJPUaFX3F"],"mode":"feed","why":"the base''s webhook names what changed","fingerprint":"fe2445125709047d","cursor":1767607261.0029905,"scanned_at":1767607261.9303164,"checked_at":1767607261.9302979,"records":2,"settings":"3ade0643","synced_at":1767622261.5953996,"interval":300.0,"sync_cost":0.3}');
INSERT INTO public._airtable_bindings VALUES ('acmeCo/airtable', 'appQKqgvpMitAUvhK/tblCfUYOTjJTGt6qB', '{"scan":{"finished":true},"position":{"hook":"achShop0000000002","next":4,"at":1767622260.7536116},"name":"Shop/Items/tblCfUYOTjJTGt6qB","number":2,"discovered":true,"target":"acmeCo/Shop/Items/tblCfUYOTjJTGt6qB","destination":"0","backfill":" True True 0","sent_names":["fld2zUxG1DBzomY21","fld6yHxOxXBArAnzi","fldRfkRbzeXNr4jvV","fldUXtRgNy0IoPF0u","fldbbBEt5KSVQTVxo","fldy0Jk2heXlhmWDC"],"deleted_at":1767622261.001805,"mode":"feed","why":"the base''s webhook names what changed","fingerprint":"f0cfd0a426223090","choices":"6ac67346 d5028d5a","cursor":1767607261.0026295,"scanned_at":1767607261.9299555,"checked_at":1767607261.9299147,"records":7,"settings":"3ade0643","files_url":"<hash of files>","synced_at":1767622261.801736,"interval":300.0,"sync_cost":0.9}');
INSERT INTO public._airtable_bindings VALUES ('acmeCo/airtable', 'appQKqgvpMitAUvhK/tblCfUYOTjJTGt6qB/comments', '{"scan":{"finished":true},"position":{"hook":"","next":0,"at":0},"name":"Shop/Items/comments","number":1,"target":"acmeCo/appQKqgvpMitAUvhK/tblCfUYOTjJTGt6qB/comments","destination":"0","backfill":" True True 0","mode":"list","pages":2,"synced_at":1767622261.1816702,"interval":3600.0,"sync_cost":2.3}');
INSERT INTO public._airtable_bindings VALUES ('acmeCo/airtable', 'apphsNR8wElSh12Gy/tblWWU2KHEITDnxcA', '{"scan":{"finished":true},"position":{"hook":"achStaff000000002","next":2,"at":1767622260.527496},"name":"Staff/People","number":0,"target":"acmeCo/apphsNR8wElSh12Gy/tblWWU2KHEITDnxcA","destination":"0","backfill":" True True 0","pins":{"a9ff6cdce21d":["fldltHqiJTVCnYD45"],"511c5a2d78f3":["fldte2bw4okp6UtQY"]},"excluded":["fldltHqiJTVCnYD45"],"hashed":{"fldte2bw4okp6UtQY":1767607261.002553},"sent_names":["fld09kMIkC2aYhoyi","fldte2bw4okp6UtQY"],"mode":"feed","why":"the base''s webhook names what changed","fingerprint":"621229e32a1a15b8","cursor":1767607261.003077,"scanned_at":1767607261.5369582,"checked_at":1767607261.5369017,"records":3,"settings":"8963f2fb","synced_at":1767622261.3692567,"interval":300.0,"sync_cost":1.2}');
INSERT INTO public._airtable_captures VALUES ('acmeCo/airtable', '{"schema":null,"soft_deletes":true,"history":true,"child_tables":true}', '{"anchor":1767607260.9220147,"pins":{"8a004412b12f":["appQKqgvpMitAUvhK"],"a356e041951a":["appQKqgvpMitAUvhK/tblCfUYOTjJTGt6qB"],"a5a032dd6285":["appQKqgvpMitAUvhK/tblXb7dNW1q6gdElb"],"060b333459bc":["apphsNR8wElSh12Gy"],"b3a2b0400e97":["apphsNR8wElSh12Gy/tblWWU2KHEITDnxcA"]},"tables":["Shop/Items*","Shop/Suppliers","Staff/*"],"exclusions":[{"resource_id":"apphsNR8wElSh12Gy/tblWWU2KHEITDnxcA","table":"Staff/People","field":"Salary"}],"catalog":"<folder>/acmeCapture.yaml","other_pins":{"apphsNR8wElSh12Gy/tblWWU2KHEITDnxcA":{"a9ff6cdce21d":["fldltHqiJTVCnYD45"]}},"forecast":796,"calls":{"2026-01":28},"spending":{"limit":800,"why":"no base has shown more than 1,000 records, so the plan may be Free (1,000 calls)","logged_limit":"The budget is 800 calls a month, because no base has shown more than 1,000 records, so the plan may be Free (1,000 calls). If your plan allows more calls, raise advanced.monthly_call_budget (or --budget).","most_records":9,"exempt_calls":{"2026-01":15},"month":"2026-01","by_purpose":{"first loads":15,"bases and schemas":4,"change feed":2,"comments":2,"changed records":5},"pace":{"credit":180.49967890222726,"recent_rate":0.0006018482276881618,"daily_rate":0.00015046273645122086,"quiet_for":0.0032393932342529297,"since":1767607260.9441984,"updated_at":1767622261.0054321}},"files":{"url":"<folder>/files","is_on":true,"stored":1,"stored_bytes":20},"discovery":{"searched_at":1767622260.7530415,"search_cost":2,"settings":"3201e3a7"},"runs_once":true,"feeds":{"apphsNR8wElSh12Gy":{"hook":"achStaff000000002","checked_at":1767607261.0020628},"appQKqgvpMitAUvhK":{"hook":"achShop0000000002","checked_at":1767607261.0022242}}}', 1767622261.002262);
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__comments', 'id', 0, 'text', 'id', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__comments', 'created_time', 1, 'datetime', 'created_time', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__comments', '_synced_at', 2, 'datetime', '_synced_at', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__comments', 'record_id', 3, 'text', 'recordId', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__comments', 'text', 4, 'text', 'text', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__comments', 'author', 5, 'json', 'author', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__comments', 'last_updated_time', 6, 'datetime', 'lastUpdatedTime', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__comments', 'parent_comment_id', 7, 'text', 'parentCommentId', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__comments', 'mentioned', 8, 'json', 'mentioned', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__comments', 'reactions', 9, 'json', 'reactions', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__comments', 'attachments', 10, 'json', 'attachments', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__comments', '_deleted_at', 11, 'datetime', '_deleted_at', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__comments__history', 'id', 0, 'text', 'id', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__comments__history', '_valid_from', 1, 'datetime', '_valid_from', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__comments__history', '_valid_to', 2, 'datetime', '_valid_to', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__comments__history', '_digest', 3, 'text', '_digest', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__comments__history', 'created_time', 4, 'datetime', 'created_time', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__comments__history', 'record_id', 5, 'text', 'recordId', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__comments__history', 'text', 6, 'text', 'text', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__comments__history', 'author', 7, 'json', 'author', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__comments__history', 'last_updated_time', 8, 'datetime', 'lastUpdatedTime', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__comments__history', 'parent_comment_id', 9, 'text', 'parentCommentId', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__comments__history', 'mentioned', 10, 'json', 'mentioned', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__comments__history', 'reactions', 11, 'json', 'reactions', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__comments__history', 'attachments', 12, 'json', 'attachments', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__comments', 'author_id', 12, 'text', 'author.id', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__comments', 'author_email', 13, 'text', 'author.email', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__comments__history', 'author_id', 13, 'text', 'author.id', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__comments__history', 'author_email', 14, 'text', 'author.email', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'staff__people', 'id', 0, 'text', 'id', 'apphsNR8wElSh12Gy', 'Staff', 'tblWWU2KHEITDnxcA', 'People', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'staff__people', 'created_time', 1, 'datetime', 'created_time', 'apphsNR8wElSh12Gy', 'Staff', 'tblWWU2KHEITDnxcA', 'People', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'staff__people', '_synced_at', 2, 'datetime', '_synced_at', 'apphsNR8wElSh12Gy', 'Staff', 'tblWWU2KHEITDnxcA', 'People', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'staff__people', '_errored_fields', 3, 'json', '_errored_fields', 'apphsNR8wElSh12Gy', 'Staff', 'tblWWU2KHEITDnxcA', 'People', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'staff__people', 'name', 4, 'text', 'fld09kMIkC2aYhoyi', 'apphsNR8wElSh12Gy', 'Staff', 'tblWWU2KHEITDnxcA', 'People', 'fld09kMIkC2aYhoyi', 'Name', 'singleLineText', NULL, NULL, NULL, NULL, '{"chosen_for":"singleLineText  text","field_name":"Name"}');
INSERT INTO public._airtable_catalog VALUES ('public', 'staff__people', 'email', 5, 'text', 'fldte2bw4okp6UtQY', 'apphsNR8wElSh12Gy', 'Staff', 'tblWWU2KHEITDnxcA', 'People', 'fldte2bw4okp6UtQY', 'Email', 'email', NULL, NULL, NULL, NULL, '{"chosen_for":"email  text","field_name":"Email"}');
INSERT INTO public._airtable_catalog VALUES ('public', 'staff__people', '_deleted_at', 6, 'datetime', '_deleted_at', 'apphsNR8wElSh12Gy', 'Staff', 'tblWWU2KHEITDnxcA', 'People', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'staff__people__history', 'id', 0, 'text', 'id', 'apphsNR8wElSh12Gy', 'Staff', 'tblWWU2KHEITDnxcA', 'People', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'staff__people__history', '_valid_from', 1, 'datetime', '_valid_from', 'apphsNR8wElSh12Gy', 'Staff', 'tblWWU2KHEITDnxcA', 'People', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'staff__people__history', '_valid_to', 2, 'datetime', '_valid_to', 'apphsNR8wElSh12Gy', 'Staff', 'tblWWU2KHEITDnxcA', 'People', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'staff__people__history', '_digest', 3, 'text', '_digest', 'apphsNR8wElSh12Gy', 'Staff', 'tblWWU2KHEITDnxcA', 'People', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'staff__people__history', 'created_time', 4, 'datetime', 'created_time', 'apphsNR8wElSh12Gy', 'Staff', 'tblWWU2KHEITDnxcA', 'People', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'staff__people__history', 'name', 5, 'text', 'fld09kMIkC2aYhoyi', 'apphsNR8wElSh12Gy', 'Staff', 'tblWWU2KHEITDnxcA', 'People', 'fld09kMIkC2aYhoyi', 'Name', 'singleLineText', NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'staff__people__history', 'email', 6, 'text', 'fldte2bw4okp6UtQY', 'apphsNR8wElSh12Gy', 'Staff', 'tblWWU2KHEITDnxcA', 'People', 'fldte2bw4okp6UtQY', 'Email', 'email', NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items', 'id', 0, 'text', 'id', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items', 'created_time', 1, 'datetime', 'created_time', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items', '_synced_at', 2, 'datetime', '_synced_at', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items', '_errored_fields', 3, 'json', '_errored_fields', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items', 'name', 4, 'text', 'fldUXtRgNy0IoPF0u', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldUXtRgNy0IoPF0u', 'Name', 'singleLineText', NULL, NULL, NULL, NULL, '{"chosen_for":"singleLineText  text","field_name":"Name"}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items', 'qty', 5, 'decimal', 'fldRfkRbzeXNr4jvV', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldRfkRbzeXNr4jvV', 'Qty', 'number', NULL, NULL, NULL, NULL, '{"chosen_for":"number  number","field_name":"Qty"}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items', 'share', 6, 'decimal', 'fld6yHxOxXBArAnzi', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fld6yHxOxXBArAnzi', 'Share', 'formula', NULL, NULL, NULL, NULL, '{"chosen_for":"formula number number","field_name":"Share"}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items', 'tags', 7, 'json', 'fldbbBEt5KSVQTVxo', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldbbBEt5KSVQTVxo', 'Tags', 'multipleSelects', NULL, NULL, NULL, NULL, '{"chosen_for":"multipleSelects  list","holds_lists":true,"field_name":"Tags"}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items', 'photos', 8, 'json', 'fld2zUxG1DBzomY21', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fld2zUxG1DBzomY21', 'Photos', 'multipleAttachments', NULL, NULL, NULL, NULL, '{"chosen_for":"multipleAttachments  list","holds_lists":true,"field_name":"Photos"}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items', '_deleted_at', 10, 'datetime', '_deleted_at', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__tags', 'record_id', 0, 'text', 'record_id', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldbbBEt5KSVQTVxo', 'Tags', 'multipleSelects', NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__tags', 'position', 1, 'integer', 'position', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldbbBEt5KSVQTVxo', 'Tags', 'multipleSelects', NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__tags', 'value', 2, 'text', '.value', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldbbBEt5KSVQTVxo', 'Tags', 'multipleSelects', NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__photos', 'record_id', 0, 'text', 'record_id', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fld2zUxG1DBzomY21', 'Photos', 'multipleAttachments', NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__photos', 'position', 1, 'integer', 'position', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fld2zUxG1DBzomY21', 'Photos', 'multipleAttachments', NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__photos', 'id', 2, 'text', '.id', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fld2zUxG1DBzomY21', 'Photos', 'multipleAttachments', NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__photos', 'filename', 3, 'text', '.filename', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fld2zUxG1DBzomY21', 'Photos', 'multipleAttachments', NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__photos', 'url', 4, 'text', '.url', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fld2zUxG1DBzomY21', 'Photos', 'multipleAttachments', NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__photos', 'type', 5, 'text', '.type', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fld2zUxG1DBzomY21', 'Photos', 'multipleAttachments', NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__photos', 'size', 6, 'integer', '.size', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fld2zUxG1DBzomY21', 'Photos', 'multipleAttachments', NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__supplier', 'record_id', 0, 'text', 'record_id', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldy0Jk2heXlhmWDC', 'Supplier', 'multipleRecordLinks', NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__supplier', 'position', 1, 'integer', 'position', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldy0Jk2heXlhmWDC', 'Supplier', 'multipleRecordLinks', NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__history', 'id', 0, 'text', 'id', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__history', '_valid_from', 1, 'datetime', '_valid_from', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__history', '_valid_to', 2, 'datetime', '_valid_to', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__history', '_digest', 3, 'text', '_digest', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__history', 'created_time', 4, 'datetime', 'created_time', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__history', 'name', 5, 'text', 'fldUXtRgNy0IoPF0u', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldUXtRgNy0IoPF0u', 'Name', 'singleLineText', NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__history', 'qty', 6, 'decimal', 'fldRfkRbzeXNr4jvV', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldRfkRbzeXNr4jvV', 'Qty', 'number', NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__history', 'share', 7, 'decimal', 'fld6yHxOxXBArAnzi', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fld6yHxOxXBArAnzi', 'Share', 'formula', NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__history', 'tags', 8, 'json', 'fldbbBEt5KSVQTVxo', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldbbBEt5KSVQTVxo', 'Tags', 'multipleSelects', NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__history', 'photos', 9, 'json', 'fld2zUxG1DBzomY21', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fld2zUxG1DBzomY21', 'Photos', 'multipleAttachments', NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__suppliers', 'id', 0, 'text', 'id', 'appQKqgvpMitAUvhK', 'Shop', 'tblXb7dNW1q6gdElb', 'Suppliers', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__suppliers', 'created_time', 1, 'datetime', 'created_time', 'appQKqgvpMitAUvhK', 'Shop', 'tblXb7dNW1q6gdElb', 'Suppliers', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__suppliers', '_synced_at', 2, 'datetime', '_synced_at', 'appQKqgvpMitAUvhK', 'Shop', 'tblXb7dNW1q6gdElb', 'Suppliers', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__suppliers', '_errored_fields', 3, 'json', '_errored_fields', 'appQKqgvpMitAUvhK', 'Shop', 'tblXb7dNW1q6gdElb', 'Suppliers', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__suppliers', 'name', 4, 'text', 'fldv26ZcmJPUaFX3F', 'appQKqgvpMitAUvhK', 'Shop', 'tblXb7dNW1q6gdElb', 'Suppliers', 'fldv26ZcmJPUaFX3F', 'Name', 'singleLineText', NULL, NULL, NULL, NULL, '{"chosen_for":"singleLineText  text","field_name":"Name"}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__suppliers', 'stock', 6, 'decimal', 'fldIopE0bkeDnSzpo', 'appQKqgvpMitAUvhK', 'Shop', 'tblXb7dNW1q6gdElb', 'Suppliers', 'fldIopE0bkeDnSzpo', 'Stock', 'rollup', NULL, NULL, NULL, NULL, '{"chosen_for":"rollup number number","field_name":"Stock"}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__suppliers', '_deleted_at', 7, 'datetime', '_deleted_at', 'appQKqgvpMitAUvhK', 'Shop', 'tblXb7dNW1q6gdElb', 'Suppliers', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__suppliers__items', 'record_id', 0, 'text', 'record_id', 'appQKqgvpMitAUvhK', 'Shop', 'tblXb7dNW1q6gdElb', 'Suppliers', 'fldQlfBratpzvjmPf', 'Items', 'multipleRecordLinks', NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__suppliers__items', 'position', 1, 'integer', 'position', 'appQKqgvpMitAUvhK', 'Shop', 'tblXb7dNW1q6gdElb', 'Suppliers', 'fldQlfBratpzvjmPf', 'Items', 'multipleRecordLinks', NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__suppliers__history', 'id', 0, 'text', 'id', 'appQKqgvpMitAUvhK', 'Shop', 'tblXb7dNW1q6gdElb', 'Suppliers', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__suppliers__history', '_valid_from', 1, 'datetime', '_valid_from', 'appQKqgvpMitAUvhK', 'Shop', 'tblXb7dNW1q6gdElb', 'Suppliers', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__suppliers__history', '_valid_to', 2, 'datetime', '_valid_to', 'appQKqgvpMitAUvhK', 'Shop', 'tblXb7dNW1q6gdElb', 'Suppliers', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__suppliers__history', '_digest', 3, 'text', '_digest', 'appQKqgvpMitAUvhK', 'Shop', 'tblXb7dNW1q6gdElb', 'Suppliers', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__suppliers__history', 'created_time', 4, 'datetime', 'created_time', 'appQKqgvpMitAUvhK', 'Shop', 'tblXb7dNW1q6gdElb', 'Suppliers', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__suppliers__history', 'name', 5, 'text', 'fldv26ZcmJPUaFX3F', 'appQKqgvpMitAUvhK', 'Shop', 'tblXb7dNW1q6gdElb', 'Suppliers', 'fldv26ZcmJPUaFX3F', 'Name', 'singleLineText', NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__suppliers__history', 'stock', 7, 'decimal', 'fldIopE0bkeDnSzpo', 'appQKqgvpMitAUvhK', 'Shop', 'tblXb7dNW1q6gdElb', 'Suppliers', 'fldIopE0bkeDnSzpo', 'Stock', 'rollup', NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__suppliers', 'items', 5, 'json', 'fldQlfBratpzvjmPf', 'appQKqgvpMitAUvhK', 'Shop', 'tblXb7dNW1q6gdElb', 'Suppliers', 'fldQlfBratpzvjmPf', 'Items', 'multipleRecordLinks', NULL, NULL, 'tblCfUYOTjJTGt6qB', 'shop__items', '{"chosen_for":"multipleRecordLinks  list","holds_lists":true,"field_name":"Items"}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__suppliers__history', 'items', 6, 'json', 'fldQlfBratpzvjmPf', 'appQKqgvpMitAUvhK', 'Shop', 'tblXb7dNW1q6gdElb', 'Suppliers', 'fldQlfBratpzvjmPf', 'Items', 'multipleRecordLinks', NULL, NULL, 'tblCfUYOTjJTGt6qB', 'shop__items', '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__suppliers__items', 'linked_id', 2, 'text', '.linked_id', 'appQKqgvpMitAUvhK', 'Shop', 'tblXb7dNW1q6gdElb', 'Suppliers', 'fldQlfBratpzvjmPf', 'Items', 'multipleRecordLinks', NULL, NULL, 'tblCfUYOTjJTGt6qB', 'shop__items', '{"is_indexed":true}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items', 'supplier', 9, 'json', 'fldy0Jk2heXlhmWDC', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldy0Jk2heXlhmWDC', 'Supplier', 'multipleRecordLinks', NULL, NULL, 'tblXb7dNW1q6gdElb', 'shop__suppliers', '{"chosen_for":"multipleRecordLinks  list","holds_lists":true,"field_name":"Supplier"}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__history', 'supplier', 10, 'json', 'fldy0Jk2heXlhmWDC', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldy0Jk2heXlhmWDC', 'Supplier', 'multipleRecordLinks', NULL, NULL, 'tblXb7dNW1q6gdElb', 'shop__suppliers', '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__supplier', 'linked_id', 2, 'text', '.linked_id', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldy0Jk2heXlhmWDC', 'Supplier', 'multipleRecordLinks', NULL, NULL, 'tblXb7dNW1q6gdElb', 'shop__suppliers', '{"is_indexed":true}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__photos', 'thumbnails', 7, 'json', '.thumbnails', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fld2zUxG1DBzomY21', 'Photos', 'multipleAttachments', NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__photos', 'location', 8, 'text', '.location', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fld2zUxG1DBzomY21', 'Photos', 'multipleAttachments', NULL, NULL, NULL, NULL, '{}');
INSERT INTO public._airtable_files VALUES ('acmeCo/airtable', 'appQKqgvpMitAUvhK', 'att4RWipO3D7hP32p', 'appQKqgvpMitAUvhK/att4RWipO3D7hP32p/photo.png', 'photo.png', 20, 'c1fb0fd6caaad59bd2116508399b6f31a4201a029d2da112ee50f31b00122b21', '2026-01-05 10:01:01.032156+00', NULL, '["photo.png",20]');
INSERT INTO public._airtable_format VALUES (2, 1);
INSERT INTO public._airtable_ledger VALUES (-4574440411555985520, 'recK30owruAGqmZgM/comuRIF9ZpBn2t92C', 'caDAR56C');
INSERT INTO public._airtable_ledger VALUES (-8356967923892756282, 'rec1rG1UXI44m1l0Y', 'xKKHpsnmrCn2Mnjs');
INSERT INTO public._airtable_ledger VALUES (-8356967923892756282, 'recO4TccFW70m1BRb', 'DC9uZUgErCn2Mnjs');
INSERT INTO public._airtable_ledger VALUES (-3966427338335232058, 'rec9EYvTvzGNKZKUc', 'o88jyYqbhRlYMQrC');
INSERT INTO public._airtable_ledger VALUES (-3966427338335232058, 'recK30owruAGqmZgM', 'aNAALFbtrCn2MnjsONx4Q');
INSERT INTO public._airtable_ledger VALUES (-3966427338335232058, 'recQAIO45R2d20Qk9', 'MhP8ZmmVafojLPfQ');
INSERT INTO public._airtable_ledger VALUES (-3966427338335232058, 'recqm3RHTrF7oc2Wd', 'iPCXE06lb3A8DMaV');
INSERT INTO public._airtable_ledger VALUES (-3966427338335232058, 'recxBPtNoAQNE0bvf', '4q8Hcqn6GZpjSKR8');
INSERT INTO public._airtable_ledger VALUES (1045887274415481180, 'recCM7UNUSGOwMbMr', 'Py8ABwo5S/r2UtE+');
INSERT INTO public._airtable_ledger VALUES (1045887274415481180, 'recD6ylnMuSBsDk7G', 'zzGn6+mbRCH+rYU3');
INSERT INTO public._airtable_ledger VALUES (-8356967923892756282, 'recTMHqi7qzVWp6LJ', 'hwtjdVhurCn2Mnjs');
INSERT INTO public._airtable_ledger VALUES (-3966427338335232058, 'rec6lX8XmtiWXDbZ6', 'g+m9BxKT1kSpEF9W');
INSERT INTO public._airtable_ledger VALUES (-3966427338335232058, 'rec9cnx9ZY9pGSuUj', 'pwSeDRMcIY88khC9');
INSERT INTO public._airtable_status VALUES ('acmeCo/airtable', 'appQKqgvpMitAUvhK/tblCfUYOTjJTGt6qB/comments', 'public', 'shop__items__comments', '2026-01-05 14:11:01.002712+00', NULL, NULL, 0);
INSERT INTO public._airtable_status VALUES ('acmeCo/airtable', 'apphsNR8wElSh12Gy/tblWWU2KHEITDnxcA', 'public', 'staff__people', '2026-01-05 14:11:01.00458+00', NULL, NULL, 0);
INSERT INTO public._airtable_status VALUES ('acmeCo/airtable', 'appQKqgvpMitAUvhK/tblXb7dNW1q6gdElb', 'public', 'shop__suppliers', '2026-01-05 14:11:01.004155+00', NULL, NULL, 0);
INSERT INTO public._airtable_status VALUES ('acmeCo/airtable', 'appQKqgvpMitAUvhK/tblCfUYOTjJTGt6qB', 'public', 'shop__items', '2026-01-05 14:11:01.00405+00', NULL, NULL, 0);
INSERT INTO public._airtable_tables VALUES ('acmeCo/airtable', 'appQKqgvpMitAUvhK/tblCfUYOTjJTGt6qB/comments', '', 'public', 'shop__items__comments', '_airtable_f02b2c97612fe46c', 0, 0);
INSERT INTO public._airtable_tables VALUES ('acmeCo/airtable', 'appQKqgvpMitAUvhK/tblCfUYOTjJTGt6qB/comments', 'history', 'public', 'shop__items__comments__history', '_airtable_da9cc4543f1c0953', 0, 0);
INSERT INTO public._airtable_tables VALUES ('acmeCo/airtable', 'apphsNR8wElSh12Gy/tblWWU2KHEITDnxcA', '', 'public', 'staff__people', '_airtable_3107e7b36ebcda23', 0, 0);
INSERT INTO public._airtable_tables VALUES ('acmeCo/airtable', 'apphsNR8wElSh12Gy/tblWWU2KHEITDnxcA', 'history', 'public', 'staff__people__history', '_airtable_67b05afd242d595f', 0, 0);
INSERT INTO public._airtable_tables VALUES ('acmeCo/airtable', 'appQKqgvpMitAUvhK/tblCfUYOTjJTGt6qB', '', 'public', 'shop__items', '_airtable_4c9976e6c31621b9', 0, 0);
INSERT INTO public._airtable_tables VALUES ('acmeCo/airtable', 'appQKqgvpMitAUvhK/tblCfUYOTjJTGt6qB', 'fldbbBEt5KSVQTVxo', 'public', 'shop__items__tags', '_airtable_718069bd073011a6', 0, 0);
INSERT INTO public._airtable_tables VALUES ('acmeCo/airtable', 'appQKqgvpMitAUvhK/tblCfUYOTjJTGt6qB', 'fldy0Jk2heXlhmWDC', 'public', 'shop__items__supplier', '_airtable_2f325bc7fc00bb39', 0, 0);
INSERT INTO public._airtable_tables VALUES ('acmeCo/airtable', 'appQKqgvpMitAUvhK/tblCfUYOTjJTGt6qB', 'history', 'public', 'shop__items__history', '_airtable_984a6a4c5aa10eed', 0, 0);
INSERT INTO public._airtable_tables VALUES ('acmeCo/airtable', 'appQKqgvpMitAUvhK/tblXb7dNW1q6gdElb', '', 'public', 'shop__suppliers', '_airtable_8a5abfbd603237e0', 0, 0);
INSERT INTO public._airtable_tables VALUES ('acmeCo/airtable', 'appQKqgvpMitAUvhK/tblXb7dNW1q6gdElb', 'fldQlfBratpzvjmPf', 'public', 'shop__suppliers__items', '_airtable_30a2b199494d1f3e', 0, 0);
INSERT INTO public._airtable_tables VALUES ('acmeCo/airtable', 'appQKqgvpMitAUvhK/tblXb7dNW1q6gdElb', 'history', 'public', 'shop__suppliers__history', '_airtable_508b220a18f5e82f', 0, 0);
INSERT INTO public._airtable_tables VALUES ('acmeCo/airtable', 'appQKqgvpMitAUvhK/tblCfUYOTjJTGt6qB', 'fld2zUxG1DBzomY21', 'public', 'shop__items__photos', '_airtable_2a8627aa4902ddde', 0, 0);
INSERT INTO public.shop__items VALUES ('rec9EYvTvzGNKZKUc', '2026-01-05 10:00:00+00', '2026-01-05 10:01:01.003698+00', NULL, 'Item 5', 5, 1.2, NULL, NULL, NULL, NULL);
INSERT INTO public.shop__items VALUES ('recK30owruAGqmZgM', '2026-01-05 10:00:00+00', '2026-01-05 10:01:01.003698+00', '["share"]', 'Item 0', 0, NULL, '["new", "sale"]', '[{"id": "att4RWipO3D7hP32p", "url": "http://127.0.0.1:44769/attachments/1767614460000/att4RWipO3D7hP32p", "size": 20, "type": "image/png", "filename": "photo.png", "location": "appQKqgvpMitAUvhK/att4RWipO3D7hP32p/photo.png", "thumbnails": {"small": {"url": "http://127.0.0.1:44769/attachments/1767614460000/att4RWipO3D7hP32p/small", "width": 36, "height": 36}}}]', NULL, NULL);
INSERT INTO public.shop__items VALUES ('recQAIO45R2d20Qk9', '2026-01-05 10:00:00+00', '2026-01-05 10:01:01.003698+00', NULL, 'Item 4', 4, 1.5, NULL, NULL, NULL, NULL);
INSERT INTO public.shop__items VALUES ('recqm3RHTrF7oc2Wd', '2026-01-05 10:00:00+00', '2026-01-05 10:01:01.003698+00', NULL, 'Item 1', 1, 6, NULL, NULL, '["recD6ylnMuSBsDk7G"]', NULL);
INSERT INTO public.shop__items VALUES ('recxBPtNoAQNE0bvf', '2026-01-05 10:00:00+00', '2026-01-05 10:01:01.003698+00', NULL, 'Item 6', 6, 1, NULL, NULL, NULL, NULL);
INSERT INTO public.shop__items VALUES ('rec6lX8XmtiWXDbZ6', '2026-01-05 14:01:00+00', '2026-01-05 14:11:01.002252+00', NULL, 'Item 7', 7, 0.8571428571428571, NULL, NULL, NULL, NULL);
INSERT INTO public.shop__items VALUES ('rec9cnx9ZY9pGSuUj', '2026-01-05 10:00:00+00', '2026-01-05 14:11:01.002252+00', NULL, 'Item 2', 20, 0.3, NULL, NULL, NULL, NULL);
INSERT INTO public.shop__items VALUES ('recuuFcBdlXTO29fM', '2026-01-05 10:00:00+00', '2026-01-05 14:11:01.002262+00', NULL, 'Item 3', 3, 2, NULL, NULL, NULL, '2026-01-05 14:11:01.002262+00');
INSERT INTO public.shop__items__comments VALUES ('comuRIF9ZpBn2t92C', '2026-01-05 10:00:00+00', '2026-01-05 10:01:01.002529+00', 'recK30owruAGqmZgM', 'Is this sold out?', '{"id": "usrSandbox0000000", "email": "user@example.com"}', NULL, NULL, NULL, NULL, NULL, NULL, 'usrSandbox0000000', 'user@example.com');
INSERT INTO public.shop__items__comments__history VALUES ('comuRIF9ZpBn2t92C', '2026-01-05 10:01:01.002529+00', NULL, 'Exnqi4mR', '2026-01-05 10:00:00+00', 'recK30owruAGqmZgM', 'Is this sold out?', '{"id": "usrSandbox0000000", "email": "user@example.com"}', NULL, NULL, NULL, NULL, NULL, 'usrSandbox0000000', 'user@example.com');
INSERT INTO public.shop__items__history VALUES ('rec9EYvTvzGNKZKUc', '2026-01-05 10:01:01.003698+00', NULL, 'j/rWLdpn', '2026-01-05 10:00:00+00', 'Item 5', 5, 1.2, NULL, NULL, NULL);
INSERT INTO public.shop__items__history VALUES ('recK30owruAGqmZgM', '2026-01-05 10:01:01.003698+00', NULL, 'pYNXwz9T', '2026-01-05 10:00:00+00', 'Item 0', 0, NULL, '["new", "sale"]', '[{"id": "att4RWipO3D7hP32p", "url": "http://127.0.0.1:44769/attachments/1767614460000/att4RWipO3D7hP32p", "size": 20, "type": "image/png", "filename": "photo.png", "location": "appQKqgvpMitAUvhK/att4RWipO3D7hP32p/photo.png", "thumbnails": {"small": {"url": "http://127.0.0.1:44769/attachments/1767614460000/att4RWipO3D7hP32p/small", "width": 36, "height": 36}}}]', NULL);
INSERT INTO public.shop__items__history VALUES ('recQAIO45R2d20Qk9', '2026-01-05 10:01:01.003698+00', NULL, '/uQTc6ky', '2026-01-05 10:00:00+00', 'Item 4', 4, 1.5, NULL, NULL, NULL);
INSERT INTO public.shop__items__history VALUES ('recqm3RHTrF7oc2Wd', '2026-01-05 10:01:01.003698+00', NULL, 'yTHBxLNP', '2026-01-05 10:00:00+00', 'Item 1', 1, 6, NULL, NULL, '["recD6ylnMuSBsDk7G"]');
INSERT INTO public.shop__items__history VALUES ('recxBPtNoAQNE0bvf', '2026-01-05 10:01:01.003698+00', NULL, 'G+lNp+YU', '2026-01-05 10:00:00+00', 'Item 6', 6, 1, NULL, NULL, NULL);
INSERT INTO public.shop__items__history VALUES ('rec9cnx9ZY9pGSuUj', '2026-01-05 10:01:01.003698+00', '2026-01-05 14:11:01.002252+00', 'RhGSV7PH', '2026-01-05 10:00:00+00', 'Item 2', 2, 3, NULL, NULL, NULL);
INSERT INTO public.shop__items__history VALUES ('rec6lX8XmtiWXDbZ6', '2026-01-05 14:11:01.002252+00', NULL, 'YQrnLyDo', '2026-01-05 14:01:00+00', 'Item 7', 7, 0.8571428571428571, NULL, NULL, NULL);
INSERT INTO public.shop__items__history VALUES ('rec9cnx9ZY9pGSuUj', '2026-01-05 14:11:01.002252+00', NULL, 'aSJnoJnM', '2026-01-05 10:00:00+00', 'Item 2', 20, 0.3, NULL, NULL, NULL);
INSERT INTO public.shop__items__history VALUES ('recuuFcBdlXTO29fM', '2026-01-05 10:01:01.003698+00', '2026-01-05 14:11:01.002262+00', 'p2pNlkGj', '2026-01-05 10:00:00+00', 'Item 3', 3, 2, NULL, NULL, NULL);
INSERT INTO public.shop__items__photos VALUES ('recK30owruAGqmZgM', 1, 'att4RWipO3D7hP32p', 'photo.png', 'http://127.0.0.1:44769/attachments/1767614460000/att4RWipO3D7hP32p', 'image/png', 20, '{"small": {"url": "http://127.0.0.1:44769/attachments/1767614460000/att4RWipO3D7hP32p/small", "width": 36, "height": 36}}', 'appQKqgvpMitAUvhK/att4RWipO3D7hP32p/photo.png');
INSERT INTO public.shop__items__supplier VALUES ('recqm3RHTrF7oc2Wd', 1, 'recD6ylnMuSBsDk7G');
INSERT INTO public.shop__items__tags VALUES ('recK30owruAGqmZgM', 1, 'new');
INSERT INTO public.shop__items__tags VALUES ('recK30owruAGqmZgM', 2, 'sale');
INSERT INTO public.shop__suppliers VALUES ('recCM7UNUSGOwMbMr', '2026-01-05 10:00:00+00', '2026-01-05 10:01:01.005277+00', NULL, 'Farm', NULL, 0, NULL);
INSERT INTO public.shop__suppliers VALUES ('recD6ylnMuSBsDk7G', '2026-01-05 10:00:00+00', '2026-01-05 10:01:01.005277+00', NULL, 'Mill', '["recqm3RHTrF7oc2Wd"]', 1, NULL);
INSERT INTO public.shop__suppliers__history VALUES ('recCM7UNUSGOwMbMr', '2026-01-05 10:01:01.005277+00', NULL, 'BT5Oo4hX', '2026-01-05 10:00:00+00', 'Farm', NULL, 0);
INSERT INTO public.shop__suppliers__history VALUES ('recD6ylnMuSBsDk7G', '2026-01-05 10:01:01.005277+00', NULL, 'JqltzyV9', '2026-01-05 10:00:00+00', 'Mill', '["recqm3RHTrF7oc2Wd"]', 1);
INSERT INTO public.shop__suppliers__items VALUES ('recD6ylnMuSBsDk7G', 1, 'recqm3RHTrF7oc2Wd');
INSERT INTO public.staff__people VALUES ('rec1rG1UXI44m1l0Y', '2026-01-05 10:00:00+00', '2026-01-05 10:01:01.003688+00', NULL, 'Bo', 'a1719fefb965e062bcfd447400461808cf492b156cc67318ff71050089c482bf', NULL);
INSERT INTO public.staff__people VALUES ('recO4TccFW70m1BRb', '2026-01-05 10:00:00+00', '2026-01-05 10:01:01.003688+00', NULL, 'Cy', '7301f2d403806065c94ccd9be80f956c4e4d7c67a69f0b0e52f8f35ee6ead64a', NULL);
INSERT INTO public.staff__people VALUES ('recTMHqi7qzVWp6LJ', '2026-01-05 10:00:00+00', '2026-01-05 14:11:01.002242+00', NULL, 'Ada', 'c344273f2f60194ad6bb09fae023a4a9a90edeeb73c9d1d5fac983555309e198', NULL);
INSERT INTO public.staff__people__history VALUES ('rec1rG1UXI44m1l0Y', '2026-01-05 10:01:01.003688+00', NULL, 'Kmn7UyxD', '2026-01-05 10:00:00+00', 'Bo', 'a1719fefb965e062bcfd447400461808cf492b156cc67318ff71050089c482bf');
INSERT INTO public.staff__people__history VALUES ('recO4TccFW70m1BRb', '2026-01-05 10:01:01.003688+00', NULL, '5l4EP/sW', '2026-01-05 10:00:00+00', 'Cy', '7301f2d403806065c94ccd9be80f956c4e4d7c67a69f0b0e52f8f35ee6ead64a');
INSERT INTO public.staff__people__history VALUES ('recTMHqi7qzVWp6LJ', '2026-01-05 10:01:01.003688+00', '2026-01-05 14:11:01.002242+00', 'KdC6TZLI', '2026-01-05 10:00:00+00', 'Ada', 'ce5060c104f67e14a1ed2060983ee6de576fce3c3f6df6a5aedfa2a9e1413adb');
INSERT INTO public.staff__people__history VALUES ('recTMHqi7qzVWp6LJ', '2026-01-05 14:11:01.002242+00', NULL, 'YRoiruqr', '2026-01-05 10:00:00+00', 'Ada', 'c344273f2f60194ad6bb09fae023a4a9a90edeeb73c9d1d5fac983555309e198');
ALTER TABLE ONLY public.shop__items__photos
    ADD CONSTRAINT _airtable_2a8627aa4902ddde PRIMARY KEY (record_id, "position");
ALTER TABLE ONLY public.shop__items__supplier
    ADD CONSTRAINT _airtable_2f325bc7fc00bb39 PRIMARY KEY (record_id, "position");
ALTER TABLE ONLY public.shop__suppliers__items
    ADD CONSTRAINT _airtable_30a2b199494d1f3e PRIMARY KEY (record_id, "position");
ALTER TABLE ONLY public.staff__people
    ADD CONSTRAINT _airtable_3107e7b36ebcda23 PRIMARY KEY (id);
ALTER TABLE ONLY public.shop__items
    ADD CONSTRAINT _airtable_4c9976e6c31621b9 PRIMARY KEY (id);
ALTER TABLE ONLY public.shop__suppliers__history
    ADD CONSTRAINT _airtable_508b220a18f5e82f PRIMARY KEY (id, _valid_from);
ALTER TABLE ONLY public.staff__people__history
    ADD CONSTRAINT _airtable_67b05afd242d595f PRIMARY KEY (id, _valid_from);
ALTER TABLE ONLY public.shop__items__tags
    ADD CONSTRAINT _airtable_718069bd073011a6 PRIMARY KEY (record_id, "position");
ALTER TABLE ONLY public.shop__suppliers
    ADD CONSTRAINT _airtable_8a5abfbd603237e0 PRIMARY KEY (id);
ALTER TABLE ONLY public.shop__items__history
    ADD CONSTRAINT _airtable_984a6a4c5aa10eed PRIMARY KEY (id, _valid_from);
ALTER TABLE ONLY public._airtable_bindings
    ADD CONSTRAINT _airtable_bindings_pkey PRIMARY KEY (capture, resource_id);
ALTER TABLE ONLY public._airtable_captures
    ADD CONSTRAINT _airtable_captures_pkey PRIMARY KEY (capture);
ALTER TABLE ONLY public._airtable_catalog
    ADD CONSTRAINT _airtable_catalog_pkey PRIMARY KEY (sql_schema, sql_table, sql_column);
ALTER TABLE ONLY public.shop__items__comments__history
    ADD CONSTRAINT _airtable_da9cc4543f1c0953 PRIMARY KEY (id, _valid_from);
ALTER TABLE ONLY public.shop__items__comments
    ADD CONSTRAINT _airtable_f02b2c97612fe46c PRIMARY KEY (id);
ALTER TABLE ONLY public._airtable_files
    ADD CONSTRAINT _airtable_files_pkey PRIMARY KEY (capture, base_id, id);
ALTER TABLE ONLY public._airtable_ledger
    ADD CONSTRAINT _airtable_ledger_pkey PRIMARY KEY (binding, id);
ALTER TABLE ONLY public._airtable_status
    ADD CONSTRAINT _airtable_status_pkey PRIMARY KEY (capture, resource_id);
ALTER TABLE ONLY public._airtable_tables
    ADD CONSTRAINT _airtable_tables_pkey PRIMARY KEY (capture, resource_id, part);
ALTER TABLE ONLY public._airtable_writers
    ADD CONSTRAINT _airtable_writers_pkey PRIMARY KEY (capture);
CREATE INDEX _airtable_b47e8527eabe5b97 ON public.shop__items__supplier USING btree (linked_id);
CREATE INDEX _airtable_fb2226576031e045 ON public.shop__suppliers__items USING btree (linked_id);
