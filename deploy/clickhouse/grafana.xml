<!-- The user of Grafana's data source. It can read chainwatch's database and change nothing. -->
<clickhouse>
    <profiles>
        <grafana>
            <!-- 2 and not 1, because the plugin sets a time limit on each query. -->
            <readonly>2</readonly>
        </grafana>
    </profiles>
    <users>
        <grafana>
            <password from_env="CLICKHOUSE_READER_PASSWORD"/>
            <networks><ip>::/0</ip></networks>
            <profile>grafana</profile>
            <grants>
                <query>GRANT SELECT ON chainwatch.*</query>
                <query>GRANT SELECT ON system.parts</query>
            </grants>
        </grafana>
    </users>
</clickhouse>
