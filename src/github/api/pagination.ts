export const PAGE_SIZE = 100;

type PageFetcher<Item> = (page: { per_page: number; page: number }) => Promise<{ data: Item[] }>;

/** Fetches pages until one is not full. The `Link` header is not used, since it is stale after a 304. */
export async function fetchAllPages<Item>(fetchPage: PageFetcher<Item>): Promise<Item[]> {
  const items: Item[] = [];
  for (let page = 1; items.length === (page - 1) * PAGE_SIZE; page += 1) {
    items.push(...(await fetchPage({ per_page: PAGE_SIZE, page })).data);
  }
  return items;
}
