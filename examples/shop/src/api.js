import { redirect } from 'react-router'

export async function api(path, body) {
  const response = await fetch(`/api/${path}`, body && { method: 'POST', body: JSON.stringify(body) })
  if (response.status === 401) throw redirect('/login')
  return response.json()
}
