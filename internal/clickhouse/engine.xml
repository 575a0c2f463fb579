<clickhouse>
    <users_config>users.xml</users_config>
    <timezone>UTC</timezone>
    <mark_cache_size>268435456</mark_cache_size>
    <max_server_memory_usage_to_ram_ratio>0.6</max_server_memory_usage_to_ram_ratio>
    <merge_tree>
        <old_parts_lifetime>60</old_parts_lifetime>
        <!-- However many parts are damaged, they are set aside, and chainwatch reports them and copies their rows again. -->
        <max_suspicious_broken_parts>1000000000</max_suspicious_broken_parts>
        <max_suspicious_broken_parts_bytes>1000000000000000000</max_suspicious_broken_parts_bytes>
    </merge_tree>
</clickhouse>
