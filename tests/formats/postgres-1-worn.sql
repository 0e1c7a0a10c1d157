-- Written by release 0.1.0, in the story of `worn_base` in test_formats.py.
CREATE TABLE public._airtable_bindings (
    capture text NOT NULL,
    resource_id text NOT NULL,
    entry text NOT NULL
);
CREATE TABLE public._airtable_captures (
    capture text NOT NULL,
    layout text NOT NULL,
    common text NOT NULL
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
    field_type text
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
CREATE TABLE public.shop__items (
    id text NOT NULL,
    created_time timestamp with time zone,
    _synced_at timestamp with time zone,
    name text,
    code text,
    status text,
    "user" text,
    qty double precision,
    done boolean,
    tags jsonb,
    total double precision,
    share double precision,
    modified timestamp with time zone,
    label jsonb,
    parent jsonb,
    _deleted_at timestamp with time zone,
    total__json jsonb,
    status_sh12gy text,
    code__json jsonb
);
CREATE TABLE public.shop__items__history (
    id text NOT NULL,
    _valid_from timestamp with time zone NOT NULL,
    _valid_to timestamp with time zone,
    _digest text,
    created_time timestamp with time zone,
    name text,
    code text,
    status text,
    "user" text,
    qty double precision,
    done boolean,
    tags jsonb,
    total double precision,
    share double precision,
    modified timestamp with time zone,
    label jsonb,
    parent jsonb,
    total__json jsonb,
    status_sh12gy text,
    code__json jsonb
);
CREATE TABLE public.shop__items__parent (
    record_id text NOT NULL,
    "position" bigint NOT NULL,
    linked_id text
);
INSERT INTO public._airtable_bindings VALUES ('acmeCo/airtable', 'appQKqgvpMitAUvhK/tblCfUYOTjJTGt6qB', '{"name":"Shop/Items/tblCfUYOTjJTGt6qB","number":0,"discovered":true,"target":"acmeCo/Shop/Items/tblCfUYOTjJTGt6qB","destination":"0","backfill":" True True 0","mode":"poll","why":"its Last modified time field shows what changed","sent_names":["fld2zUxG1DBzomY21","fld6yHxOxXBArAnzi","fldBuDQfJ7dNkO69H","fldHhOQTAWzrEZUN5","fldIopE0bkeDnSzpo","fldQlfBratpzvjmPf","fldRfkRbzeXNr4jvV","fldUXtRgNy0IoPF0u","fldXb7dNW1q6gdElb","fldbbBEt5KSVQTVxo","fldhsNR8wElSh12Gy","fldv26ZcmJPUaFX3F","fldy0Jk2heXlhmWDC"],"fingerprint":"16b244610841d818","cursor":1767693601.0087285,"scanned_at":1798910880.2408876,"synced_at":1798910880.2547793,"interval":300,"deleted_at":1767693601.0062268}');
INSERT INTO public._airtable_captures VALUES ('acmeCo/airtable', '{"schema":null,"soft_deletes":true,"history":true,"child_tables":true}', '{"anchor":1798910879.44833,"feeds":{"appQKqgvpMitAUvhK":{"refusal":"the token lacks the scope webhook:manage. Add it at airtable.com/create/tokens.","checked_at":1767607201.0124843}},"calls":{"2027-01":8},"forecast":18090}');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__parent', 'record_id', 0, 'text', 'record_id', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldIopE0bkeDnSzpo', 'Parent', 'multipleRecordLinks');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__parent', 'position', 1, 'integer', 'position', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldIopE0bkeDnSzpo', 'Parent', 'multipleRecordLinks');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__parent', 'linked_id', 2, 'text', '.linked_id', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldIopE0bkeDnSzpo', 'Parent', 'multipleRecordLinks');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items', 'id', 0, 'text', 'id', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL);
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items', 'created_time', 1, 'datetime', 'created_time', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL);
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items', '_synced_at', 2, 'datetime', '_synced_at', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL);
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items', 'name', 3, 'text', 'fldUXtRgNy0IoPF0u', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldUXtRgNy0IoPF0u', 'Name', 'singleLineText');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items', 'code', 4, 'text', 'fldRfkRbzeXNr4jvV', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldRfkRbzeXNr4jvV', 'Code', 'number');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items', 'status', 5, 'text', 'fld6yHxOxXBArAnzi', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fld6yHxOxXBArAnzi', NULL, NULL);
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items', 'user', 6, 'text', 'fldbbBEt5KSVQTVxo', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldbbBEt5KSVQTVxo', 'User', 'email');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items', 'qty', 7, 'number', 'fldHhOQTAWzrEZUN5', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldHhOQTAWzrEZUN5', 'Qty', 'number');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items', 'done', 8, 'boolean', 'fldBuDQfJ7dNkO69H', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldBuDQfJ7dNkO69H', 'Done', 'checkbox');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items', 'tags', 9, 'json', 'fld2zUxG1DBzomY21', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fld2zUxG1DBzomY21', 'Tags', 'multipleSelects');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items', 'total', 10, 'number', 'fldXb7dNW1q6gdElb', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldXb7dNW1q6gdElb', 'Total', 'formula');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items', 'share', 11, 'number', 'fldv26ZcmJPUaFX3F', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldv26ZcmJPUaFX3F', 'Share', 'formula');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items', 'modified', 12, 'datetime', 'fldQlfBratpzvjmPf', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldQlfBratpzvjmPf', 'Modified', 'lastModifiedTime');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items', 'label', 13, 'json', 'fldy0Jk2heXlhmWDC', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldy0Jk2heXlhmWDC', 'Label', 'formula');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items', 'parent', 14, 'json', 'fldIopE0bkeDnSzpo', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldIopE0bkeDnSzpo', 'Parent', 'multipleRecordLinks');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items', '_deleted_at', 15, 'datetime', '_deleted_at', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL);
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items', 'total__json', 16, 'json', 'fldXb7dNW1q6gdElb:json', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldXb7dNW1q6gdElb', 'Total', 'formula');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items', 'status_sh12gy', 17, 'text', 'fldhsNR8wElSh12Gy', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldhsNR8wElSh12Gy', 'Status', 'singleLineText');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items', 'code__json', 18, 'json', 'fldRfkRbzeXNr4jvV:json', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldRfkRbzeXNr4jvV', 'Code', 'number');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__history', 'id', 0, 'text', 'id', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL);
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__history', '_valid_from', 1, 'datetime', '_valid_from', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL);
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__history', '_valid_to', 2, 'datetime', '_valid_to', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL);
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__history', '_digest', 3, 'text', '_digest', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL);
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__history', 'created_time', 4, 'datetime', 'created_time', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', NULL, NULL, NULL);
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__history', 'name', 5, 'text', 'fldUXtRgNy0IoPF0u', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldUXtRgNy0IoPF0u', 'Name', 'singleLineText');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__history', 'code', 6, 'text', 'fldRfkRbzeXNr4jvV', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldRfkRbzeXNr4jvV', 'Code', 'number');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__history', 'status', 7, 'text', 'fld6yHxOxXBArAnzi', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fld6yHxOxXBArAnzi', NULL, NULL);
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__history', 'user', 8, 'text', 'fldbbBEt5KSVQTVxo', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldbbBEt5KSVQTVxo', 'User', 'email');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__history', 'qty', 9, 'number', 'fldHhOQTAWzrEZUN5', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldHhOQTAWzrEZUN5', 'Qty', 'number');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__history', 'done', 10, 'boolean', 'fldBuDQfJ7dNkO69H', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldBuDQfJ7dNkO69H', 'Done', 'checkbox');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__history', 'tags', 11, 'json', 'fld2zUxG1DBzomY21', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fld2zUxG1DBzomY21', 'Tags', 'multipleSelects');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__history', 'total', 12, 'number', 'fldXb7dNW1q6gdElb', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldXb7dNW1q6gdElb', 'Total', 'formula');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__history', 'share', 13, 'number', 'fldv26ZcmJPUaFX3F', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldv26ZcmJPUaFX3F', 'Share', 'formula');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__history', 'modified', 14, 'datetime', 'fldQlfBratpzvjmPf', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldQlfBratpzvjmPf', 'Modified', 'lastModifiedTime');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__history', 'label', 15, 'json', 'fldy0Jk2heXlhmWDC', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldy0Jk2heXlhmWDC', 'Label', 'formula');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__history', 'parent', 16, 'json', 'fldIopE0bkeDnSzpo', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldIopE0bkeDnSzpo', 'Parent', 'multipleRecordLinks');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__history', 'total__json', 17, 'json', 'fldXb7dNW1q6gdElb:json', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldXb7dNW1q6gdElb', 'Total', 'formula');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__history', 'status_sh12gy', 18, 'text', 'fldhsNR8wElSh12Gy', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldhsNR8wElSh12Gy', 'Status', 'singleLineText');
INSERT INTO public._airtable_catalog VALUES ('public', 'shop__items__history', 'code__json', 19, 'json', 'fldRfkRbzeXNr4jvV:json', 'appQKqgvpMitAUvhK', 'Shop', 'tblCfUYOTjJTGt6qB', 'Items', 'fldRfkRbzeXNr4jvV', 'Code', 'number');
INSERT INTO public._airtable_format VALUES (1, 1);
INSERT INTO public._airtable_ledger VALUES (-3966427338335232058, 'recHpF2rg9wuyKSuj', 'MgkndC8Poz+x8F4pDjl4S');
INSERT INTO public._airtable_ledger VALUES (-3966427338335232058, 'recsOSObZD5IZoGjd', 'IdcjOilSTHxZiwDD');
INSERT INTO public._airtable_tables VALUES ('acmeCo/airtable', 'appQKqgvpMitAUvhK/tblCfUYOTjJTGt6qB', 'fldIopE0bkeDnSzpo', 'public', 'shop__items__parent', '_airtable_46e2bcc6dc55cc8d', 0, 0);
INSERT INTO public._airtable_tables VALUES ('acmeCo/airtable', 'appQKqgvpMitAUvhK/tblCfUYOTjJTGt6qB', '', 'public', 'shop__items', '_airtable_06bcd306b454ce07', 0, 0);
INSERT INTO public._airtable_tables VALUES ('acmeCo/airtable', 'appQKqgvpMitAUvhK/tblCfUYOTjJTGt6qB', 'history', 'public', 'shop__items__history', '_airtable_0831e9298b137b75', 0, 0);
INSERT INTO public.shop__items VALUES ('recHpF2rg9wuyKSuj', '2026-01-05 10:00:00+00', '2027-01-02 17:28:00.261288+00', NULL, NULL, NULL, NULL, 0, false, '["a", "b"]', NULL, NULL, '2026-01-05 10:00:00+00', '"Paid"', NULL, NULL, '[12.5]', NULL, '7');
INSERT INTO public.shop__items VALUES ('recsOSObZD5IZoGjd', '2026-01-05 10:00:00+00', '2027-01-02 17:28:00.261288+00', NULL, NULL, NULL, NULL, 2, false, NULL, 3, 3, '2026-01-06 10:00:00+00', '"Paid"', '["recHpF2rg9wuyKSuj"]', NULL, NULL, 'New', '8');
INSERT INTO public.shop__items VALUES ('recI0Pw67EShY6Qo5', '2026-01-05 10:00:00+00', '2027-01-02 17:28:00.270158+00', NULL, NULL, NULL, NULL, 3, false, NULL, NULL, 2, '2026-01-05 10:00:00+00', '"Paid"', NULL, '2027-01-02 17:28:00.270158+00', NULL, NULL, NULL);
INSERT INTO public.shop__items__history VALUES ('recHpF2rg9wuyKSuj', '2027-01-02 17:27:59.540913+00', '2027-01-02 17:28:00.261288+00', 'wvw/e1iO', '2026-01-05 10:00:00+00', NULL, 'x7', 'Old', NULL, 0, false, '["a", "b"]', NULL, NULL, '2026-01-05 10:00:00+00', '"Paid"', NULL, '[12.5]', NULL, NULL);
INSERT INTO public.shop__items__history VALUES ('recsOSObZD5IZoGjd', '2027-01-02 17:27:59.540913+00', '2027-01-02 17:28:00.261288+00', 'oDvlLoCi', '2026-01-05 10:00:00+00', NULL, '8', NULL, NULL, 2, false, NULL, 3, 3, '2026-01-05 10:00:00+00', '"Paid"', '["recHpF2rg9wuyKSuj"]', NULL, NULL, NULL);
INSERT INTO public.shop__items__history VALUES ('recHpF2rg9wuyKSuj', '2027-01-02 17:28:00.261288+00', NULL, 'mrbefevB', '2026-01-05 10:00:00+00', NULL, NULL, NULL, NULL, 0, false, '["a", "b"]', NULL, NULL, '2026-01-05 10:00:00+00', '"Paid"', NULL, '[12.5]', NULL, '7');
INSERT INTO public.shop__items__history VALUES ('recsOSObZD5IZoGjd', '2027-01-02 17:28:00.261288+00', NULL, 'OvrCkePO', '2026-01-05 10:00:00+00', NULL, NULL, NULL, NULL, 2, false, NULL, 3, 3, '2026-01-06 10:00:00+00', '"Paid"', '["recHpF2rg9wuyKSuj"]', NULL, 'New', '8');
INSERT INTO public.shop__items__history VALUES ('recI0Pw67EShY6Qo5', '2027-01-02 17:27:59.540913+00', '2027-01-02 17:28:00.270158+00', 'oOKzXrgz', '2026-01-05 10:00:00+00', NULL, NULL, NULL, NULL, 3, false, NULL, NULL, 2, '2026-01-05 10:00:00+00', '"Paid"', NULL, NULL, NULL, NULL);
INSERT INTO public.shop__items__parent VALUES ('recsOSObZD5IZoGjd', 1, 'recHpF2rg9wuyKSuj');
ALTER TABLE ONLY public.shop__items
    ADD CONSTRAINT _airtable_06bcd306b454ce07 PRIMARY KEY (id);
ALTER TABLE ONLY public.shop__items__history
    ADD CONSTRAINT _airtable_0831e9298b137b75 PRIMARY KEY (id, _valid_from);
ALTER TABLE ONLY public.shop__items__parent
    ADD CONSTRAINT _airtable_46e2bcc6dc55cc8d PRIMARY KEY (record_id, "position");
ALTER TABLE ONLY public._airtable_bindings
    ADD CONSTRAINT _airtable_bindings_pkey PRIMARY KEY (capture, resource_id);
ALTER TABLE ONLY public._airtable_captures
    ADD CONSTRAINT _airtable_captures_pkey PRIMARY KEY (capture);
ALTER TABLE ONLY public._airtable_catalog
    ADD CONSTRAINT _airtable_catalog_pkey PRIMARY KEY (sql_schema, sql_table, sql_column);
ALTER TABLE ONLY public._airtable_ledger
    ADD CONSTRAINT _airtable_ledger_pkey PRIMARY KEY (binding, id);
ALTER TABLE ONLY public._airtable_tables
    ADD CONSTRAINT _airtable_tables_pkey PRIMARY KEY (capture, resource_id, part);
